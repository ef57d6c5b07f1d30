"""The period that a range is compared with, and how much of a cost must be known to compare it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from fractions import Fraction
from typing import Any

from django.db.models import Q, QuerySet, Sum

from attempts.ledger.models import Attempt, LegacyDay
from attempts.ledger.tallies import tally_by
from attempts.ledger.tracking import tracking_start
from costledger import clock
from guilds.models import Guild
from reports.usage.hours import hourly_rows
from reports.usage.selection import EVERYTHING, Selection

# Some call fails on most days. With more than this share unknown, a figure is not compared.
TOLERATED_UNKNOWN = Fraction(1, 20)
# An hour with more attempts than this is cut by proportion, and not attempt by attempt.
MAX_CUT_ONE_BY_ONE = 1000
_HOUR = timedelta(hours=1)

Weighted = list[tuple[QuerySet[Any], Fraction | int]]


def is_slight(unknown: Fraction | int, whole: Fraction | int) -> bool:
    return unknown <= whole * TOLERATED_UNKNOWN


@dataclass
class Spend:
    attempts: Fraction | int = 0
    uncovered: Fraction | int = 0
    costed: Fraction | int = 0
    micros: Fraction | int = 0

    @property
    def cost_micros(self) -> int | None:
        return round(self.micros) if self.costed or not self.attempts else None


class Period:
    """A selection's days. With a `cut`, the last one ends then."""

    def __init__(self, guild_id: str, selection: Selection, cut: datetime | None = None) -> None:
        self.selection, self.cut = selection, cut
        self.start, self.end = selection.days()
        self._sources: Weighted = [(selection.totals(guild_id), 1)]
        if cut:
            self._sources += [(rows, -share) for rows, share in _after(guild_id, selection, cut)]

    @property
    def last_day(self) -> date:
        return self.end - clock.DAY

    def spend(self) -> Spend:
        return next(iter(self.spend_by("guild_id", EVERYTHING).values()), Spend())

    def spend_by(self, column: str, only: Q) -> dict[Any, Spend]:
        spends: dict[Any, Spend] = defaultdict(Spend)
        for rows, weight in self._sources:
            for (key,), tally in tally_by([rows.filter(only)], column).items():
                spend = spends[key]
                spend.attempts += weight * tally.attempts
                spend.uncovered += weight * tally.uncovered
                spend.costed += weight * tally.costed
                spend.micros += weight * (tally.cost_micros or 0)
        return spends


def _after(guild_id: str, selection: Selection, cut: datetime) -> Weighted:
    """What the rest of the day held."""
    hours, hour_end = hourly_rows(guild_id, selection, cut.date()), clock.hour_of(cut) + _HOUR
    later: Weighted = [(rows.filter(hour__gt=cut.hour), 1) for rows in hours]
    unfiltered = Selection().between(cut.date(), cut.date() + clock.DAY).hour_totals(guild_id)
    busy = unfiltered.filter(hour=cut.hour).aggregate(count=Sum("attempts", default=0))["count"]
    if busy <= MAX_CUT_ONE_BY_ONE:
        rest = Attempt.objects.of(guild_id).filter(
            started_at__gt=cut, started_at__lt=hour_end, **selection.filters()
        )
        return [*later, (rest, 1)]
    share = Fraction((hour_end - cut).seconds, _HOUR.seconds)
    return later + [(rows.filter(hour=cut.hour), share) for rows in hours]


def period_before(guild: Guild, selection: Selection) -> Period | None:
    """As many days again, and up to this time of day if the range ends today.

    None if those days were not tracked or have left the window.
    """
    start, end = selection.days()
    length = end - start
    earliest = max(clock.window_start(), tracking_start(guild).date())
    if selection.correlation_id or start - length < earliest:
        return None
    if LegacyDay.objects.of(guild.id).filter(day__gte=start - length, day__lt=end).exists():
        return None
    cut = clock.now() - length if end > clock.today() else None
    return Period(guild.id, selection.between(start - length, start), cut)
