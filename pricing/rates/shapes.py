"""A rate as JSON."""

from typing import Annotated, Any, Self

from msgspec import Meta

from costledger.wire import Amount, Body, Count, Currency, Label, ModelName, Note
from pricing.money import to_decimal_string, to_micros
from pricing.tariff import Prices, Tariff

# The field that holds each token kind's price.
PRICE_FIELDS = {
    "input": "per_million",
    "output": "output_per_million",
    "cache_read": "cache_read_per_million",
    "cache_write": "cache_write_per_million",
    "long_cache_write": "long_cache_write_per_million",
}


class PriceList(Body, kw_only=True):
    per_million: Amount
    output_per_million: Amount | None = None
    cache_read_per_million: Amount | None = None
    cache_write_per_million: Amount | None = None
    long_cache_write_per_million: Amount | None = None

    def prices(self) -> Prices:
        amounts = (getattr(self, field) for field in PRICE_FIELDS.values())
        micros: list[Any] = [None if amount is None else to_micros(amount) for amount in amounts]
        return Prices(*micros)

    def price_summary(self) -> str:
        amounts = {kind: getattr(self, field) for kind, field in PRICE_FIELDS.items()}
        return ", ".join(f"{k.replace('_', ' ')} {a}" for k, a in amounts.items() if a is not None)

    @classmethod
    def of(cls, prices: Prices, **others: Any) -> Self:
        amounts = {
            field: to_decimal_string(price)
            for kind, field in PRICE_FIELDS.items()
            if (price := getattr(prices, kind)) is not None
        }
        return cls(**amounts, **others)


class Tier(PriceList, kw_only=True):
    """Above this many input tokens, the whole request takes these prices."""

    above: Count


class RateTerms(PriceList, kw_only=True):
    model: ModelName
    provider: Label | None = None
    currency: Currency
    tier: Tier | None = None
    effective_at: Annotated[str, Meta(description="A UTC time or date; now if absent.")] | None = (
        None
    )
    note: Note | None = None

    def tariff(self) -> Tariff:
        if self.tier is None:
            return Tariff(self.prices())
        return Tariff(self.prices(), self.tier.above, self.tier.prices())

    def summary(self) -> str:
        parts = [f"{self.currency.upper()} per million: {self.price_summary()}"]
        if self.tier:
            parts.append(f"above {self.tier.above:,} tokens: {self.tier.price_summary()}")
        if self.provider:
            parts.append(f"at {self.provider}")
        if self.effective_at:
            parts.append(f"from {self.effective_at}")
        return "; ".join(parts)

    @classmethod
    def of_tariff(cls, tariff: Tariff, **others: Any) -> Self:
        tier = Tier.of(tariff.tier, above=tariff.tier_above) if tariff.tier else None
        return cls.of(tariff.base, tier=tier, **others)


class RateEdit(RateTerms, kw_only=True):
    revision: Annotated[int, Meta(ge=0, description="The current revision, or 0 for the first.")]


class StoredRate(RateTerms, kw_only=True):
    revision: int
    house: Annotated[bool, Meta(description="Inherited from the operator's house rates.")]


class RateList(Body):
    items: list[StoredRate]
