"""Attempts in order of cost. Those with no known cost have no place in it.

The index holds costs in order within each bucket and day. So one lookup for each running total
finds its dearest attempt, and only the totals with the dearest of those need a closer look.
"""

from collections.abc import Iterator
from datetime import date
from heapq import nlargest
from typing import Any
from uuid import UUID

from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from attempts.ledger.models import Attempt, Total
from attempts.ledger.queries import read_attempts
from attempts.values.rows import AttemptRow
from costledger.db.ordering import Magnitude
from costledger.errors import Invalid
from reports.usage.attempt_selection import AttemptSelection, Cursor
from reports.usage.problems import PROBLEMS

Rank = tuple[int, int]  # A cost, and the row's id to break ties.


def dearest(
    guild_id: str, selection: AttemptSelection, before: Cursor | None, count: int
) -> list[AttemptRow]:
    last = _rank_of(guild_id, before) if before else None
    if selection.names_few or selection.hour is not None:
        ranks = _best(_ranked(selection.attempts(guild_id), last), count)
    else:
        ranks = _from_totals(guild_id, selection, last, count)
    places = {pk: place for place, (_, pk) in enumerate(ranks)}
    chosen = Attempt.across_guilds.filter(pk__in=places)
    order = {uuid: places[pk] for uuid, pk in chosen.values_list("uuid", "pk")}
    return sorted(read_attempts(chosen), key=lambda attempt: order[attempt.uuid])


def _ranked(attempts: QuerySet[Attempt], last: Rank | None = None) -> QuerySet[Any]:
    ranked = attempts.annotate(size=Magnitude("cost_micros")).filter(size__gte=0)
    if last:
        ranked = ranked.filter(size__lte=last[0]).exclude(size=last[0], pk__gte=last[1])
    return ranked.order_by("-size", "-pk")


def _best(ranked: QuerySet[Any], count: int) -> list[Rank]:
    return list(ranked.values_list("size", "pk")[:count])


def _rank_of(guild_id: str, cursor: Cursor) -> Rank:
    if ranks := _best(_ranked(Attempt.objects.of(guild_id).filter(uuid=cursor.id)), 1):
        return ranks[0]
    raise Invalid("With sort=cost, beforeId must name an attempt that has a cost.")


def _from_totals(
    guild_id: str, selection: AttemptSelection, last: Rank | None, count: int
) -> list[Rank]:
    attempts = Attempt.objects.of(guild_id)
    if selection.problem:
        attempts = attempts.filter(PROBLEMS[selection.problem].in_attempts)
    ranked = _ranked(attempts, last)
    heads = nlargest(count, _heads(selection.totals(guild_id), ranked))
    best: list[Rank] = []
    for head, day, bucket, covered in heads:
        if len(best) == count and head < best[-1]:
            break
        its_own = ranked.filter(bucket=bucket, day=day, covered__in=[covered])
        best = sorted(best + _best(its_own, count), reverse=True)[:count]
    return best


def _heads(
    totals: QuerySet[Total], ranked: QuerySet[Any]
) -> Iterator[tuple[Rank, date, UUID, bool]]:
    for covered, has_some in ((True, Q(covered__gt=0)), (False, Q(covered__lt=F("costed")))):
        its_own = ranked.filter(
            bucket=OuterRef("bucket"), day=OuterRef("day"), covered__in=[covered]
        )
        heads = totals.filter(has_some).values_list(
            Subquery(its_own.values("size")[:1]),
            Subquery(its_own.values("pk")[:1]),
            "day",
            "bucket",
        )
        for size, pk, day, bucket in heads:
            if pk is not None:
                yield (size, pk), day, bucket, covered
