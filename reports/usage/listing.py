"""Attempts a page at a time: the newest first by (start, id), or the dearest."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from heapq import nlargest
from typing import NamedTuple

from django.db.models import Q, QuerySet, Sum

from attempts.ledger.models import Attempt, Total
from attempts.ledger.queries import read_attempts
from attempts.values.rows import AttemptRow
from costledger import clock
from costledger.db.transactions import snapshot
from reports.usage.attempt_selection import AttemptSelection, Cursor
from reports.usage.dearest import dearest
from reports.usage.problems import PROBLEMS, Problem
from reports.usage.rankings import in_one_currency

# A day with more matches than this is read in order of time. Fewer are found by their buckets.
FEW_MATCHES = 5000
# The driver holds the interpreter while it reads a query's rows, so long lists come in pieces.
PIECE_ROWS = 500


class Page(NamedTuple):
    rows: list[AttemptRow]
    next: Cursor | None


class _Window(NamedTuple):
    since: datetime
    until: datetime
    before: Cursor | None

    def holds(self, place: Cursor) -> bool:
        is_after_cursor = self.before is None or place < self.before
        return is_after_cursor and self.since <= place.started_at < self.until


@dataclass
class _Stretch:
    """Neighbouring days, with what the running totals say a filter matches in them."""

    first: date
    last: date
    matches: int = 0


def page(guild_id: str, selection: AttemptSelection, before: Cursor | None, limit: int) -> Page:
    if selection.sort == "cost":
        with snapshot():
            rows = dearest(guild_id, in_one_currency(guild_id, selection), before, limit + 1)
    else:
        rows = _in_order_of_time(guild_id, selection, before, limit + 1)
    if len(rows) <= limit:
        return Page(rows, None)
    return Page(rows[:limit], Cursor(rows[limit - 1].started_at, rows[limit - 1].uuid))


def pieces(
    guild_id: str,
    selection: AttemptSelection,
    before: Cursor | None = None,
    limit: int = sys.maxsize,
) -> Iterator[Page]:
    """Up to `limit` attempts, a few at a time. There is always a first piece."""
    while True:
        piece = page(guild_id, selection, before, min(limit, PIECE_ROWS))
        yield piece
        before, limit = piece.next, limit - len(piece.rows)
        if before is None or not limit:
            return


def _in_order_of_time(
    guild_id: str, selection: AttemptSelection, before: Cursor | None, count: int
) -> list[AttemptRow]:
    attempts, (since, until) = selection.at_any_time(guild_id), selection.span()
    window = _Window(since, until, before)
    if selection.names_few:
        return _newest_of_few(attempts, window, count)
    if selection.hour is not None or not (selection.filters() or selection.problem):
        return _newest(attempts, window, count)
    totals = selection.totals(guild_id)
    if before:
        totals = totals.filter(day__lte=before.started_at.date())
    with snapshot():
        return _filtered(attempts, totals, selection.problem, before, count)


def _newest(attempts: QuerySet[Attempt], window: _Window, count: int) -> list[AttemptRow]:
    """With one bound at each end: given two, SQLite may start from the looser."""
    since, until, before = window
    if before and before.started_at < until:
        attempts = attempts.filter(started_at__range=(since, before.started_at)).exclude(
            started_at=before.started_at, uuid__gte=before.id
        )
    else:
        attempts = attempts.filter(started_at__gte=since, started_at__lt=until)
    return read_attempts(attempts.order_by("-started_at", "-uuid")[:count])


def _newest_of_few(attempts: QuerySet[Attempt], window: _Window, count: int) -> list[AttemptRow]:
    """Bounded and sorted here, or the database would be tempted to walk the whole index of time."""
    found = attempts.values_list("started_at", "uuid", "pk")
    keys = nlargest(count, (key for key in found if window.holds(Cursor(*key[:2]))))
    rows = read_attempts(Attempt.across_guilds.filter(pk__in=[pk for *_, pk in keys]))
    return sorted(rows, key=lambda attempt: (attempt.started_at, attempt.uuid), reverse=True)


def _filtered(
    attempts: QuerySet[Attempt],
    totals: QuerySet[Total],
    problem: Problem | None,
    before: Cursor | None,
    count: int,
) -> list[AttemptRow]:
    rows: list[AttemptRow] = []
    matches = Sum(PROBLEMS[problem].at_most if problem else "attempts")
    for stretch in _stretches(totals, matches, count):
        window = _Window(
            clock.midnight(stretch.first), clock.midnight(stretch.last + clock.DAY), before
        )
        if stretch.matches > FEW_MATCHES:
            rows += _newest(attempts, window, count - len(rows))
        else:
            in_stretch = totals.filter(day__range=(stretch.first, stretch.last))
            days, buckets = map(set, zip(*in_stretch.values_list("day", "bucket"), strict=True))
            # Named days let the index reach a problem within each. MySQL misjudges many of them.
            on_days = Q(day__in=days) if problem else Q(day__range=(stretch.first, stretch.last))
            few = attempts.filter(on_days, bucket__in=buckets)
            rows += _newest_of_few(few, window, count - len(rows))
        if len(rows) == count:
            break
    return rows


def _stretches(totals: QuerySet[Total], matching: Sum, count: int) -> Iterator[_Stretch]:
    stretch = None
    for day, its_attempts in totals.values_list("day").annotate(count=matching).order_by("-day"):
        matches = int(its_attempts)
        if stretch and (stretch.matches >= count or stretch.matches + matches > FEW_MATCHES):
            yield stretch
            stretch = None
        stretch = stretch or _Stretch(first=day, last=day)
        stretch.first = day
        stretch.matches += matches
    if stretch:
        yield stretch
