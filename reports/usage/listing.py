"""Attempts a page at a time, newest first by (start, id)."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet, Sum

from attempts.ledger.models import Attempt, Total
from attempts.ledger.queries import read_attempts
from attempts.values.rows import AttemptRow
from costledger import clock
from costledger.db.transactions import snapshot
from costledger.errors import Invalid
from reports.usage.selection import Selection

# A day with more matches than this is read in order of time. Fewer are found by their buckets.
FEW_MATCHES = 5000
# The driver holds the interpreter while it reads a query's rows, so long lists come in pieces.
PIECE_ROWS = 500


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
            rows = _filtered(attempts, selection.totals(guild_id), before, limit + 1)
    else:
        rows = _newest(attempts, limit + 1)
    if len(rows) <= limit:
        return Page(rows, None)
    return Page(rows[:limit], Cursor(rows[limit - 1].started_at, rows[limit - 1].uuid))


def pieces(
    guild_id: str, selection: Selection, before: Cursor | None = None, limit: int = sys.maxsize
) -> Iterator[Page]:
    """Up to `limit` attempts, a few at a time. There is always a first piece."""
    while True:
        piece = page(guild_id, selection, before, min(limit, PIECE_ROWS))
        yield piece
        before, limit = piece.next, limit - len(piece.rows)
        if before is None or not limit:
            return


def _newest(attempts: QuerySet[Attempt], count: int) -> list[AttemptRow]:
    return read_attempts(attempts.order_by("-started_at", "-uuid")[:count])


def _newest_of_few(attempts: QuerySet[Attempt], count: int) -> list[AttemptRow]:
    """Sorted here, because ORDER BY would tempt the database to walk the whole index of time."""
    keys = sorted(attempts.values_list("started_at", "uuid", "pk"), reverse=True)[:count]
    rows = read_attempts(Attempt.across_guilds.filter(pk__in=[pk for *_, pk in keys]))
    return sorted(rows, key=lambda attempt: (attempt.started_at, attempt.uuid), reverse=True)


def _filtered(
    attempts: QuerySet[Attempt], totals: QuerySet[Total], before: Cursor | None, count: int
) -> list[AttemptRow]:
    if before:
        totals = totals.filter(day__lte=before.started_at.date())
    rows: list[AttemptRow] = []
    for stretch in _stretches(totals, count):
        within = attempts.filter(
            started_at__gte=clock.midnight(stretch.first),
            started_at__lt=clock.midnight(stretch.last + clock.DAY),
        )
        if stretch.matches > FEW_MATCHES:
            rows += _newest(within, count - len(rows))
        else:
            in_stretch = totals.filter(day__range=(stretch.first, stretch.last))
            buckets = set(in_stretch.values_list("bucket", flat=True))
            rows += _newest_of_few(within.filter(bucket__in=buckets), count - len(rows))
        if len(rows) == count:
            break
    return rows


def _stretches(totals: QuerySet[Total], count: int) -> Iterator[_Stretch]:
    stretch = None
    for day, its_attempts in totals.values_list("day").annotate(Sum("attempts")).order_by("-day"):
        matches = int(its_attempts)
        if stretch and (stretch.matches >= count or stretch.matches + matches > FEW_MATCHES):
            yield stretch
            stretch = None
        stretch = stretch or _Stretch(first=day, last=day)
        stretch.first = day
        stretch.matches += matches
    if stretch:
        yield stretch
