"""The arithmetic from usage to a cost. Pure, and exact."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from fractions import Fraction

import msgspec

from pricing.lines import Choice, Circumstances, Line, choose
from pricing.money import round_to_micros
from pricing.units import (
    COMMON,
    INPUT,
    LONG_CACHE_WRITE,
    OUTPUT,
    REASONING,
    REQUESTS,
    UNITS,
    IfUnpriced,
    Unit,
)
from pricing.usage import Quantity, Usage, thousandths

MAX_REMEMBERED_CIRCUMSTANCES = 64
USAGE_UNKNOWN = "No usable count was reported, so the cost is unknown. It is not counted as zero."

Exact = int | Fraction
Prices = dict[Unit, Choice]

_OWN_TIERS = ("batch", "fast", None)
_POSITIONS = {unit: position for position, unit in enumerate(UNITS.values())}
_OVERLAPS = [unit for unit in UNITS.values() if len(unit.part_of) > 1]


class ChargedLine(msgspec.Struct, gc=False):
    """What is left of a unit's quantity after its parts, which have lines of their own."""

    unit: Unit
    quantity: Quantity
    price: int | None
    per: int
    exact: Exact
    model: str = ""  # Where it is not the attempt's own.


class Charge(msgspec.Struct, gc=False):
    exact: Exact | None  # None if nothing that was used has a price.
    lines: list[ChargedLine]
    gaps: list[str]  # Why part of the bill is missing. With none, the cost is whole.

    @property
    def cost_micros(self) -> int | None:
        return None if self.exact is None else round_to_micros(math.floor(self.exact))


class Tariff:
    def __init__(self, lines: Iterable[Line] = ()) -> None:
        self.lines = tuple(lines)
        self._by_unit: dict[Unit, list[Line]] = defaultdict(list)
        for line in self.lines:
            self._by_unit[line.unit].append(line)
        self._identity = frozenset(self.lines)
        self.thresholds = sorted({line.above for line in self.lines if line.above is not None})
        self._hours = {line.hours for line in self.lines if line.hours}
        self._remembered: dict[tuple[object, ...], Prices] = {}
        self._usual: dict[Unit, Exact | None] = {}
        self._dearest: dict[tuple[int, str | None, bool], dict[Unit, Exact]] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tariff) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return f"Tariff({self.lines})"

    def prices(self, unit: Unit) -> bool:
        return unit in self._by_unit

    def usual_price(self, unit: Unit) -> Exact | None:
        """What one costs with no condition met, in millionths of a micro."""
        if unit not in self._usual:
            choice = choose(self._by_unit.get(unit, ()), Circumstances())
            self._usual[unit] = choice.exact_each if choice else None
        return self._usual[unit]

    def with_request_fee(self, usage: Usage, calls: int = 1) -> Usage:
        """No provider counts the request itself, so it is added where it has a price."""
        if REQUESTS not in self._by_unit or REQUESTS.name in usage.others:
            return usage
        if INPUT in self._by_unit and not usage.is_known:  # A fee alone would pass for usage.
            return usage
        return msgspec.structs.replace(usage, others=usage.others | {REQUESTS.name: calls})

    def charge(
        self, usage: Usage, at: datetime, *, calls: int = 1, has_output: bool = True
    ) -> Charge:
        """Price usage that began at `at`. For a sum of several `calls`, the mean picks the tier."""
        prices = self._prices_for(usage, at, calls)
        quantities, gaps = usage.quantities(), list[str]()
        if not quantities or (INPUT in prices and not usage.is_known):
            return Charge(None, [], [USAGE_UNKNOWN])
        lines, exact = [], None
        for unit, share in _plain_shares(usage) or _shares(quantities, prices, gaps):
            choice = prices.get(unit) or _inherited(unit, prices)
            if choice:
                exact = (exact or 0) + (amount := share * choice.exact_each)
            if not share:
                continue
            quantity = share if type(share) is int else float(share)
            if choice:
                line = choice.line
                lines.append(ChargedLine(unit, quantity, line.price, line.per, amount))
                gaps += [choice.doubt] if choice.doubt else []
            else:
                lines.append(ChargedLine(unit, quantity, None, unit.per, 0))
            if unit not in prices and (not choice or unit.needs_own_price):
                gaps.append(f"The rate has no price for {unit.label.lower()}.")
        return Charge(exact, lines, gaps + _missing_counts(quantities, prices, has_output))

    def _prices_for(self, usage: Usage, at: datetime, calls: int) -> Prices:
        size, minute = (
            -(-(usage.input_tokens or 0) // calls),
            (at.weekday() * 24 + at.hour) * 60 + at.minute,
        )
        key = (bisect_left(self.thresholds, size), usage.service_tier, usage.region)
        within = (*key, *(hours.include(minute) for hours in self._hours)) if self._hours else key
        if (prices := self._remembered.get(within)) is None:
            call = Circumstances(size, usage.service_tier, usage.region, minute)
            choices = ((unit, choose(lines, call)) for unit, lines in self._by_unit.items())
            prices = {unit: choice for unit, choice in choices if choice}
            if len(self._remembered) < MAX_REMEMBERED_CIRCUMSTANCES:
                self._remembered[within] = prices
        return prices

    def dearest(
        self, input_tokens: int, service_tier: str | None = None, long_cache: bool = True
    ) -> dict[Unit, Exact]:
        """The most that one of each whole unit can cost, on any line that such a call can reach.

        An account's own default may choose its tier, but never `fast`. None is any tier.
        """
        key = (
            bisect_left(self.thresholds, input_tokens),
            service_tier if service_tier in _OWN_TIERS else "",
            long_cache,
        )
        if key not in self._dearest:
            dearest = self._dearest[key] = {}
            for unit, lines in self._by_unit.items():
                if unit is LONG_CACHE_WRITE and not long_cache:
                    continue
                whole = unit.wholes[-1] if unit.wholes else unit
                within = [line for line in lines if line.above is None or line.above < input_tokens]
                for line in _in_reach(within, service_tier):
                    dearest[whole] = max(dearest.get(whole, 0), line.exact_each)
        return self._dearest[key]

    def prices_tier(self, service_tier: str) -> bool:
        return any(line.service_tier == service_tier for line in self.lines)


def _in_reach(lines: list[Line], service_tier: str | None) -> list[Line]:
    batched = [line for line in lines if line.service_tier == "batch"]
    if service_tier == "batch" and batched:
        # A line with other conditions may still win over a batch line that lacks them.
        shapes = {(line.above, line.region, line.hours) for line in batched}
        others = (each for each in lines if not each.service_tier)
        return batched + [
            each for each in others if (each.above, each.region, each.hours) not in shapes
        ]
    return [each for each in lines if each.service_tier != "fast" or service_tier in ("fast", None)]


def _inherited(unit: Unit, prices: Prices) -> Choice | None:
    return next((prices[whole] for whole in unit.wholes if whole in prices), None)


def _missing_counts(
    quantities: dict[Unit, Quantity], prices: Prices, has_output: bool
) -> list[str]:
    """Tokens are always expected. So is all that the rate charges for, if none of it is counted."""
    expected = [INPUT, OUTPUT]
    if not _counts_paid_work(quantities, prices):
        expected = [unit for unit in prices if not (unit.is_fee or _inherited(unit, prices))]
    elif INPUT in quantities and OUTPUT in quantities:
        return []
    return [
        f"The count of {unit.label.lower()} is unknown."
        for unit in expected
        if unit not in quantities and (has_output or unit is not OUTPUT)
        if unit in prices and prices[unit].exact_each
    ]


def _counts_paid_work(quantities: dict[Unit, Quantity], prices: Prices) -> bool:
    """Fees come on top of the work. What was used and has no price may well be paid for."""
    for unit, quantity in quantities.items():
        choice = prices.get(unit) or _inherited(unit, prices)
        if not unit.is_fee and (choice.exact_each if choice else quantity):
            return True
    return False


def _overfull(unit: Unit) -> str:
    return f"The parts of the {unit.label.lower()} add up to more than their count."


def _is_listed(unit: Unit, prices: Prices) -> bool:
    if unit.if_unpriced is not IfUnpriced.MERGE or unit in prices:
        return True
    if len(unit.part_of) > 1:  # Otherwise it would be taken out of their common whole twice.
        return all(_is_listed(whole, prices) for whole in unit.part_of)
    return False


def _stands_in_for_its_whole(unit: Unit, quantities: dict[Unit, Quantity]) -> bool:
    """Reasoning never does: stored costs with no output count were made without it."""
    return unit is not REASONING and not any(whole in quantities for whole in unit.wholes)


def _plain_shares(usage: Usage) -> tuple[tuple[Unit, Exact], ...]:
    """Of the commonest call, whose input and output have no parts to take out."""
    cached = usage.cache_read_tokens or usage.cache_write_tokens or usage.long_cache_write_tokens
    has_more = cached or usage.reasoning_tokens or usage.others
    if has_more or usage.input_tokens is None or usage.output_tokens is None:
        return ()
    return (INPUT, usage.input_tokens), (OUTPUT, usage.output_tokens)


def _shares(
    quantities: dict[Unit, Quantity], prices: Prices, gaps: list[str]
) -> Iterator[tuple[Unit, Exact]]:
    """Each listed unit's quantity less that of its listed parts, in the registry's order."""
    shares: dict[Unit, Exact] = {
        unit: quantity if isinstance(quantity, int) else Fraction(thousandths(quantity), 1000)
        for unit, quantity in quantities.items()
        if _is_listed(unit, prices) or _stands_in_for_its_whole(unit, quantities)
    }
    for unit, quantity in quantities.items():
        if quantity and unit not in shares:  # It is merged, so the subtraction below misses it.
            gaps += [_overfull(w) for w in unit.wholes if quantity > quantities.get(w, quantity)]
    for unit in _OVERLAPS if quantities.keys() - COMMON.keys() else ():
        if unit not in shares and all(map(shares.get, unit.part_of)):
            cached, modality = (whole.label.lower() for whole in unit.part_of)
            gaps.append(f"It is unknown how many of the {modality} were {cached}.")
    ordered = sorted(shares, key=_POSITIONS.__getitem__)
    for unit in reversed(ordered):  # The registry has each part after its wholes.
        if shares[unit] < 0:
            shares[unit] = 0
            gaps.append(_overfull(unit))
        for whole in unit.wholes:
            if whole in shares:
                shares[whole] -= shares[unit]
    return ((unit, shares[unit]) for unit in ordered)
