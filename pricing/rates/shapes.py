"""A rate as JSON."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta

from costledger import clock, wire
from costledger.wire import Amount, Body, Count, Currency, Label, ModelName, Note
from pricing import units
from pricing.lines import Hours, Line
from pricing.money import MILLION, to_decimal_string, to_micros
from pricing.tariff import Tariff
from pricing.units import SYNONYMS, UNITS, per_text
from pricing.usage import region_named

MAX_LINES = 1000
MAX_PER = 10**12
# A quantity times its price stays below this, so that millions of them fit in 38 digits.
MAX_EXACT = 10**31

# The short way to write the common lines.
SHORT_FIELDS = {
    units.INPUT: "per_million",
    units.OUTPUT: "output_per_million",
    units.CACHE_READ: "cache_read_per_million",
    units.CACHE_WRITE: "cache_write_per_million",
    units.LONG_CACHE_WRITE: "long_cache_write_per_million",
}

ServiceTier = Literal[
    "batch", "flex", "priority", "fast", "ultrafast", "scale", "performance", "provisioned"
]
WEEKDAYS = "Mon-Fri "
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9]"
HoursText = Annotated[
    str, wire.matching(f"({WEEKDAYS})?{_TIME}-({_TIME}|24:00)", "UTC hours such as 16:30-00:30")
]
if TYPE_CHECKING:
    UnitName = str
else:
    UnitName = Literal[(*UNITS, *SYNONYMS)]


def _shortest(amount: str) -> str:
    return to_decimal_string(to_micros(amount))


def hours_as_typed(text: str) -> str:
    """`9:00 - 17:00`, with any dash, is `09:00-17:00`."""
    padded = re.sub(r"(?<![\d:])(?=\d:)", "0", re.sub(r"\s*[-\u2010-\u2015]\s*", "-", text))
    return re.sub(r"(?i)^mon-fri\s*", WEEKDAYS, padded)


class When(Body, omit_defaults=True):
    service_tier: ServiceTier | None = None
    region: Label | None = None
    hours: HoursText | None = None

    def __post_init__(self) -> None:
        self.region = region_named(self.region or "") or None
        if (hours := self.minutes()) and hours.start == hours.end:
            raise ValueError("The hours start and end at the same time")

    def minutes(self) -> Hours | None:
        if self.hours is None:
            return None
        times = self.hours.removeprefix(WEEKDAYS).split("-")
        start, end = (int(time[:2]) * 60 + int(time[3:]) for time in times)
        return Hours(start, end, self.hours.startswith(WEEKDAYS))


class RateLine(Body, omit_defaults=True):
    """A unit's price. Of the lines whose conditions a call meets, the one with the most wins."""

    unit: UnitName
    price: Amount
    per: Annotated[int, Meta(ge=1, le=MAX_PER)] | None = None
    above: Annotated[Count, Meta(description="A threshold of input tokens.")] | None = None
    when: When | None = None

    def __post_init__(self) -> None:
        unit = UNITS[SYNONYMS.get(self.unit, self.unit)]
        self.unit, self.price, self.per = unit.name, _shortest(self.price), self.per or unit.per
        if self.when == When():
            self.when = None
        if self.line().exact_each * unit.max_quantity >= MAX_EXACT:
            raise ValueError(f"{self.price} is too much for {self.per:,} {unit.label.lower()}")

    def line(self) -> Line:
        unit, when = UNITS[self.unit], self.when or When()
        return Line(
            unit,
            to_micros(self.price),
            self.per or unit.per,
            self.above,
            when.service_tier or "",
            when.region or "",
            when.minutes(),
        )

    @property
    def label(self) -> str:
        return UNITS[self.unit].label

    def conditions(self) -> str:
        when = self.when or When()
        phrases = (
            self.above is not None and f"above {self.above:,} input tokens",
            when.service_tier and f"{when.service_tier} tier",
            when.region and f"in {when.region}",
            when.hours and f"{when.hours} UTC",
        )
        return ", ".join(phrase for phrase in phrases if phrase)

    def summary(self) -> str:
        conditions = self.conditions() and f" ({self.conditions()})"
        return f"{self.label.lower()} {self.price} {per_text(self.per or 1)}{conditions}"


class ShortPrices(Body, kw_only=True):
    per_million: Amount | None = None
    output_per_million: Amount | None = None
    cache_read_per_million: Amount | None = None
    cache_write_per_million: Amount | None = None
    long_cache_write_per_million: Amount | None = None

    def __post_init__(self) -> None:
        for unit, amount in self.short_prices().items():
            setattr(self, SHORT_FIELDS[unit], _shortest(amount))

    def short_prices(self) -> dict[units.Unit, str]:
        amounts = ((unit, getattr(self, field)) for unit, field in SHORT_FIELDS.items())
        return {unit: amount for unit, amount in amounts if amount is not None}

    def short_lines(self, above: int | None = None) -> list[Line]:
        prices = self.short_prices().items()
        return [Line(unit, to_micros(amount), MILLION, above) for unit, amount in prices]

    def short_summary(self) -> str:
        prices = self.short_prices().items()
        return ", ".join(f"{u.label.lower().removesuffix(' tokens')} {a}" for u, a in prices)


class Tier(ShortPrices, kw_only=True):
    """Above this many input tokens, the whole request takes these prices."""

    per_million: Amount
    above: Count


class Prices(ShortPrices, kw_only=True):
    """What a revision stores: its prices, in the form in which they were written."""

    tier: Tier | None = None
    lines: Annotated[list[RateLine], Meta(max_length=MAX_LINES)] = []
    leaves_out: Annotated[
        Label | None, Meta(description="Set by an import. While it is, no cost is covered.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        written = self._written_lines()
        if not written:
            raise ValueError("A rate needs perMillion, or at least one line")
        prices: dict[Line, object] = {}
        for line in written:
            purpose = msgspec.structs.replace(line, price=0, per=1)
            if prices.setdefault(purpose, line.exact_each) != line.exact_each:
                raise ValueError(f"{line.unit.name} has two prices under the same conditions")

    def _written_lines(self) -> list[Line]:
        in_tier = self.tier.short_lines(self.tier.above) if self.tier else []
        return [*self.short_lines(), *in_tier, *(each.line() for each in self.lines)]

    def tariff(self) -> Tariff:
        written = self._written_lines()
        if self.leaves_out:
            written = [
                msgspec.structs.replace(each, leaves_out=self.leaves_out) for each in written
            ]
        return Tariff([*written, *self._left_out_of_tier(written)])

    def _left_out_of_tier(self, written: list[Line]) -> Iterator[Line]:
        """Output keeps its usual price there, and a cache kind takes the tier's input price."""
        if self.tier is None:
            return
        above = self.tier.above
        given = {line.unit for line in written if line.above == above and sum(line.conditions) == 1}
        for unit, amount in self.short_prices().items():
            if unit not in given:
                price = to_micros(amount if unit is units.OUTPUT else self.tier.per_million)
                yield Line(unit, price, MILLION, above, assumed=True)

    def prices_summary(self) -> str:
        short = self.short_summary()
        parts = [f"per million: {short}"] if short else []
        if self.tier:
            parts.append(f"above {self.tier.above:,} tokens: {self.tier.short_summary()}")
        return "; ".join([*parts, *(line.summary() for line in self.lines)])

    def price_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Prices.__struct_fields__}


class RateTerms(Prices, kw_only=True):
    model: ModelName
    provider: Label | None = None
    currency: Currency
    max_output_tokens: Annotated[Count, Meta(description="The model's own maximum.")] | None = None
    effective_at: Annotated[str, Meta(description="A UTC time or date; now if absent.")] | None = (
        None
    )
    note: Note | None = None

    def start(self) -> datetime:
        given = self.effective_at
        return clock.now() if given is None else clock.parse_time(given, "effectiveAt")

    def summary(self) -> str:
        parts = [self.prices_summary()]
        if self.provider:
            parts.append(f"at {self.provider}")
        if self.effective_at:
            parts.append(f"from {self.effective_at}")
        return f"{self.currency.upper()} {'; '.join(parts)}"


class RateEdit(RateTerms, kw_only=True):
    revision: Annotated[int, Meta(ge=0, description="The current revision, or 0 for the first.")]


class StoredRate(RateTerms, kw_only=True):
    revision: int
    house: Annotated[bool, Meta(description="Inherited from the operator's rates.")]
