from collections.abc import Mapping
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import msgspec

from costledger import wire
from costledger.errors import Invalid
from pricing.money import MILLION, to_decimal_string
from pricing.rates.shapes import RateTerms
from pricing.tariff import Prices, Tariff

MAX_PRICE = 10**9


class Offer(msgspec.Struct):
    """One model's prices in a sheet. With no `terms`, it cannot be imported."""

    model: str
    vendor: str = ""
    listed_as: str = ""  # The sheet's own name for it, where that adds a prefix.
    first_party: bool = False
    terms: RateTerms | None = None
    left_out: list[str] = []  # What a rate cannot express.

    def named(self, model: str) -> "Offer":
        terms = self.terms and msgspec.structs.replace(self.terms, model=model)
        return msgspec.structs.replace(self, model=model, terms=terms)

    def set_prices(
        self,
        source: str,
        base: Mapping[str, Any],
        tiers: Mapping[int, Mapping[str, Any]],
        tokens_priced: int,
    ) -> None:
        """Take USD prices by token kind, each for `tokens_priced` tokens."""
        prices = self._prices(base, tokens_priced)
        if prices is None:
            self.left_out.insert(0, "no price for input tokens")
            return
        tariff = Tariff(prices)
        for position, (above, tier) in enumerate(sorted(tiers.items())):
            if position == 0 and (higher := self._prices({**base, **tier}, tokens_priced)):
                tariff = Tariff(prices, above, higher)
            else:
                self.left_out.append(f"a further tier above {above:,} tokens")
        terms = RateTerms.of_tariff(tariff, model=self.model, currency="USD", note=source)
        try:
            self.terms = wire.decode(msgspec.json.encode(terms), RateTerms)
        except Invalid as refusal:
            self.left_out.insert(0, refusal.detail)

    def _prices(self, given: Mapping[str, Any], tokens_priced: int) -> Prices | None:
        micros = {}
        for kind, price in given.items():
            if (
                type(price) not in (int, Decimal)
                or not 0 <= price < MAX_PRICE // MILLION * tokens_priced
            ):
                self.left_out.append(f"the {kind} price, which is not a usable number")
                continue
            exact = Decimal(price) * (MILLION * MILLION // tokens_priced)
            micros[kind] = int(exact.to_integral_value(ROUND_HALF_UP))
            note = f"the {kind} price is rounded to {to_decimal_string(micros[kind])} per million"
            if micros[kind] != exact and note not in self.left_out:
                self.left_out.append(note)
        return Prices(**micros) if "input" in micros else None


class Sheet(msgspec.Struct):
    offers: list[Offer]
    is_public: bool  # A public sheet is picked from. The user's own is taken whole.
    remarks: list[str] = []
