"""Hours and token costs, worked out afresh from the attempts.

Commits keep both. Totals from an earlier release lack them until `catch_up` has run, so that
`migrate` need not price every attempt again.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from operator import itemgetter
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import F, QuerySet
from msgspec.structs import replace

from attempts.ledger.hour_totals import HOUR_MEASURES, HOURS, HourRow, HourTotals
from attempts.ledger.models import Attempt, HourTotal, Total
from attempts.ledger.queries import scan
from attempts.ledger.totals import ITEMS, TOTALS, ItemizedRow
from attempts.values.completion import PENDING
from attempts.values.rows import AttemptRow, Dimensions, dimensions_of
from costledger import clock
from costledger.db.transactions import snapshot
from costledger.errors import NotFound
from guilds.changes import locked

Row = TypeVar("Row", ItemizedRow, HourRow)
_BUCKETS_PER_LOCK = 200


class Itemization:
    """What attempts add up to, for comparing with what is stored."""

    def __init__(self, attempts: Iterable[AttemptRow] = ()) -> None:
        self.days: dict[tuple[str, date, UUID], ItemizedRow] = {}
        self.hours = HourTotals()
        for attempt in attempts:
            self.count(attempt)

    def count(self, attempt: AttemptRow) -> None:
        if not attempt.is_pending:
            key = (attempt.guild_id, attempt.day, attempt.bucket)
            if key not in self.days:
                self.days[key] = ItemizedRow(*key, *dimensions_of(attempt))
            self.days[key].itemize(attempt, +1)
            self.hours.count(attempt, +1)

    def missing(self, guild_id: str, **within: Any) -> tuple[list[ItemizedRow], list[HourRow]]:
        """What to add to the stored rows, to make them agree."""
        totals, hours = (
            table.objects.of(guild_id).filter(**within) for table in (Total, HourTotal)
        )
        return (
            _less(self.days, totals, ItemizedRow, ITEMS),
            _less(self.hours, hours, HourRow, HOUR_MEASURES, "hour"),
        )


def _less(
    wanted: dict[Any, Row], stored: QuerySet[Any], shape: type[Row], sums: tuple[str, ...], *by: str
) -> list[Row]:
    rows = dict(wanted)
    names = (*Dimensions.__struct_fields__, *by)
    for kept in stored.values(*names, *sums):
        key = itemgetter("guild_id", "day", "bucket", *by)(kept)
        row = rows.get(key) or shape(*itemgetter(*names)(kept))
        rows[key] = replace(row, **{name: getattr(row, name) - kept[name] for name in sums})
    return [row for row in rows.values() if any(getattr(row, name) for name in sums)]


def _behind(totals: QuerySet[Total]) -> QuerySet[Total]:
    recent = totals.filter(day__gte=clock.window_start())
    return recent.exclude(outcome__in=PENDING).exclude(itemized=F("attempts"))


def disagreements(guild_id: str, start: date, wanted: Itemization) -> Iterator[str]:
    """For `verify`. Totals that have yet to catch up are not at fault."""
    behind = set(_behind(Total.objects.of(guild_id)).values_list("day", "bucket"))
    days, hours = wanted.missing(guild_id, day__gte=start)
    for what, rows in (("cost by unit", days), ("total by the hour", hours)):
        wrong = {(row.day, row.model) for row in rows if (row.day, row.bucket) not in behind}
        for day, model in sorted(wrong):
            yield f"{day}: the {what} for {model} differs from its attempts"


def catch_up() -> None:
    """Safe beside live commits, and beside itself."""
    for guild_id, day in (
        _behind(Total.across_guilds.all()).values_list("guild_id", "day").distinct()
    ):
        with suppress(NotFound):  # The guild is being deleted.
            _catch_up_on(guild_id, day)


def _catch_up_on(guild_id: str, day: date) -> None:
    behind = _behind(Total.objects.of(guild_id)).filter(day=day)
    lags = behind.values_list("bucket", F("attempts") - F("itemized"))
    attempts = Attempt.objects.of(guild_id).filter(
        started_at__gte=clock.midnight(day), started_at__lt=clock.midnight(day + clock.DAY)
    )
    with snapshot():
        seen = list(lags.all())
        days, hours = Itemization(scan(attempts)).missing(guild_id, day=day)
    for first in range(0, len(seen), _BUCKETS_PER_LOCK):
        batch = dict(seen[first : first + _BUCKETS_PER_LOCK])
        with locked(guild_id):
            # A commit moves both counts alike, so only another catch-up changes a lag.
            due = {bucket for bucket, lag in lags.filter(bucket__in=batch) if lag == batch[bucket]}
            TOTALS.add([row for row in days if row.bucket in due], ITEMS)
            HOURS.add([row for row in hours if row.bucket in due], HOUR_MEASURES)
