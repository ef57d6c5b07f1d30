"""A rate's lines, and which of them prices a unit in a given call."""

import calendar
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import msgspec

from pricing.money import MILLION
from pricing.units import Unit

MINUTES_PER_DAY = 24 * 60


class Hours(NamedTuple):
    """Minutes of the UTC day. The end is left out, and may lie past midnight."""

    start: int
    end: int
    on_weekdays_only: bool = False

    def include(self, minute_of_week: int) -> bool:
        weekday, minute = divmod(minute_of_week, MINUTES_PER_DAY)
        if self.on_weekdays_only and weekday >= calendar.SATURDAY:
            return False
        if self.start < self.end:
            return self.start <= minute < self.end
        return minute >= self.start or minute < self.end


class Circumstances(NamedTuple):
    """All that a line's conditions can ask of a call."""

    input_tokens: int = 0
    service_tier: str = ""
    region: str = ""
    minute: int | None = None  # Of the week, from Monday.


class Line(msgspec.Struct, frozen=True):
    unit: Unit
    price: int  # In micros, for `per` of the unit.
    per: int
    above: int | None = None
    service_tier: str = ""
    region: str = ""
    hours: Hours | None = None
    # Stands in for a price that a `tier` leaves out, so a cost that uses it is not whole.
    assumed: bool = False
    leaves_out: str = ""  # What else decides this price, that a line cannot express.

    @property
    def conditions(self) -> tuple[bool, ...]:
        """Which it sets, the weightiest first."""
        return bool(self.service_tier), bool(self.region), self.above is not None, bool(self.hours)

    @property
    def exact_each(self) -> int | Fraction:
        """What one of the unit costs, in millionths of a micro."""
        whole, rest = divmod(self.price * MILLION, self.per)
        return Fraction(self.price * MILLION, self.per) if rest else whole

    def applies(self, call: Circumstances) -> bool:
        return (
            (self.above is None or call.input_tokens > self.above)
            and self.service_tier in ("", call.service_tier)
            and self.region in ("", call.region)
            and (not self.hours or (call.minute is not None and self.hours.include(call.minute)))
        )


class Choice(NamedTuple):
    line: Line
    exact_each: int | Fraction
    doubt: str  # Why the line may not be the right one, or nothing.


def choose(lines: Iterable[Line], call: Circumstances) -> Choice | None:
    """Of one unit's lines, the one with the most conditions met, then the highest threshold."""
    met = [line for line in lines if line.applies(call)]
    if not met:
        return None
    best = max(met, key=lambda line: (sum(line.conditions), line.conditions, line.above or 0))
    return Choice(best, best.exact_each, _doubt(best, met, call))


def _doubt(best: Line, met: list[Line], call: Circumstances) -> str:
    subject = best.unit.label.lower()
    if best.leaves_out:
        return f"The imported rate leaves out {best.leaves_out}. Check it, and save it again."
    if best.assumed:
        return f"The rate has no price for {subject} above {best.above:,} input tokens."
    if not best.unit.is_fee:
        if call.service_tier and not best.service_tier:
            return f"The rate has no price for {subject} in the {call.service_tier} service tier."
        if call.region and not best.region:
            return f"The rate has no price for {subject} in the region {call.region}."
    if any(_rivals(best, line) for line in met):
        return f"Two lines fit {subject} equally well. The rate needs one with both conditions."
    return ""


def _rivals(best: Line, other: Line) -> bool:
    is_lower_tier = other.conditions == best.conditions and other.above != best.above
    return (
        sum(other.conditions) == sum(best.conditions)
        and not is_lower_tier
        and other.exact_each != best.exact_each
    )
