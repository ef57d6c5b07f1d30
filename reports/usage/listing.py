"""Attempts a page at a time, newest first by (start, id)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from attempts.ledger.models import Attempt
from attempts.ledger.queries import read_attempts
from attempts.values.rows import AttemptRow
from costledger import clock
from costledger.db.transactions import snapshot
from costledger.errors import Invalid
from reports.usage.selection import Selection

# A day with more matches than this is read in order of time. Fewer are found by their buckets.
FEW_MATCHES = 5000


class Cursor(NamedTuple):
    started_at: datetime
    id: UUID


class Page(NamedTuple):
    rows: list[AttemptRow]
    next: Cursor | None


class PagedSelection(Selection, kw_only=True):
    before: str | None = None
    before_id: UUID | None = None

    def cursor(self) -> Cursor | None:
        if self.before is None and self.before_id is None:
            return None
        if self.before is None or self.before_id is None:
            raise Invalid("before and beforeId go together.")
        return Cursor(clock.parse_time(self.before, "before"), self.before_id)


@dataclass
class _Stretch:
    """Neighbouring days, with what the running totals say a filter matches in them."""

    first: date
    last: date
    matches: int = 0
    buckets: set[UUID] = field(default_factory=set)


def page(guild_id: str, selection: Selection, before: Cursor | None, limit: int) -> Page:
    attempts = selection.attempts(guild_id)
    if before:
        attempts = attempts.filter(started_at__lte=before.started_at).exclude(
            started_at=before.started_at, uuid__gte=before.id
        )
    if selection.correlation_id:
        rows = _newest_of_few(attempts, limit + 1)
    elif selection.filters():
        with snapshot():
            rows = _filtered(attempts, _stretches(guild_id, selection, before, limit), limit + 1)
    else:
        rows = _newest(attempts, limit + 1)
    if len(rows) <= limit:
        return Page(rows, None)
    return Page(rows[:limit], Cursor(rows[limit - 1].started_at, rows[limit - 1].uuid))


def all_pages(guild_id: str, selection: Selection, limit: int = 5000) -> Iterator[list[AttemptRow]]:
    cursor = None
    while True:
        rows, cursor = page(guild_id, selection, cursor, limit)
        yield rows
        if cursor is None:
            return


def _newest(attempts: QuerySet[Attempt], count: int) -> list[AttemptRow]:
    return read_attempts(attempts.order_by("-started_at", "-uuid")[:count])


def _newest_of_few(attempts: QuerySet[Attempt], count: int) -> list[AttemptRow]:
    """Sorted here, because ORDER BY would tempt the database to walk the whole index of time."""
    keys = sorted(attempts.values_list("started_at", "uuid", "pk"), reverse=True)[:count]
    rows = read_attempts(Attempt.across_guilds.filter(pk__in=[pk for *_, pk in keys]))
    return sorted(rows, key=lambda attempt: (attempt.started_at, attempt.uuid), reverse=True)


def _filtered(
    attempts: QuerySet[Attempt], stretches: Iterator[_Stretch], count: int
) -> list[AttemptRow]:
    rows: list[AttemptRow] = []
    for stretch in stretches:
        within = attempts.filter(
            started_at__gte=clock.midnight(stretch.first),
            started_at__lt=clock.midnight(stretch.last + clock.DAY),
        )
        if stretch.matches > FEW_MATCHES:
            rows += _newest(within, count - len(rows))
        else:
            rows += _newest_of_few(within.filter(bucket__in=stretch.buckets), count - len(rows))
        if len(rows) == count:
            break
    return rows


def _stretches(
    guild_id: str, selection: Selection, before: Cursor | None, limit: int
) -> Iterator[_Stretch]:
    totals = selection.totals(guild_id)
    if before:
        totals = totals.filter(day__lte=before.started_at.date())
    days: dict[date, dict[UUID, int]] = defaultdict(dict)
    for day, bucket, attempts in totals.values_list("day", "bucket", "attempts"):
        days[day][bucket] = attempts
    stretch = None
    for day in sorted(days, reverse=True):
        matches = sum(days[day].values())
        if stretch and (stretch.matches > limit or stretch.matches + matches > FEW_MATCHES):
            yield stretch
            stretch = None
        stretch = stretch or _Stretch(first=day, last=day)
        stretch.first = day
        stretch.matches += matches
        stretch.buckets |= days[day].keys()
    if stretch:
        yield stretch
