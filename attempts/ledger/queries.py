"""Reads attempts and running totals as plain rows."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum

from attempts.ledger.models import Attempt, Total
from attempts.ledger.totals import MEASURES, TotalRow
from attempts.limits.deadline import call_deadline_before
from attempts.limits.scopes import Scope
from attempts.values.rows import DIMENSIONS, AttemptRow
from costledger import clock
from costledger.db.fields import ExactSum
from guilds.models import HOUSE

_PAGE_ROWS = 5000
_INPUT_KNOWN = Q(input_tokens__isnull=False)
_COUNTS = (
    "attempts",
    "dispatched",
    "covered",
    "usage_known",
    "costed",
    "input_known",
    "output_known",
)
_FROM_ATTEMPTS: dict[str, Any] = {
    "attempts": Count("*"),
    "usage_known": Count(
        "pk", filter=_INPUT_KNOWN | Q(units__isnull=False) | Q(cost_micros__isnull=False)
    ),
    "costed": Count("cost_micros"),
    "cost_exact": ExactSum("cost_exact"),
    "cost_micros": ExactSum("cost_micros"),
    "dispatched": Count("pk", filter=~Q(claim="")),
    "covered": Count("pk", filter=Q(covered=True)),
    "input_known": Count("input_tokens"),
    "output_known": Count("output_tokens"),
    "output_tokens": ExactSum("output_tokens"),
    "hold_micros": ExactSum("hold_micros"),
}


def sums(
    rows: QuerySet[Any], *by: str, of: Sequence[str] = MEASURES
) -> Iterator[tuple[tuple[Any, ...], list[int]]]:
    """Each group's values and its measures, from either running totals or attempts."""
    if rows.model is Attempt:
        measures = [_FROM_ATTEMPTS.get(m) or ExactSum(m, filter=_INPUT_KNOWN) for m in of]
    else:
        measures = [(Sum if m in _COUNTS else ExactSum)(m) for m in of]
    named = {f"sum_{name}": measure for name, measure in zip(of, measures, strict=True)}
    for row in rows.values_list(*by).annotate(**named).order_by():
        yield row[: len(by)], [int(number or 0) for number in row[len(by) :]]


def aggregate(attempts: QuerySet[Attempt]) -> list[TotalRow]:
    groups = sums(attempts, "guild_id", "day", "bucket", *DIMENSIONS)
    return [TotalRow(*values, *measures) for values, measures in groups]


def read_attempts(attempts: QuerySet[Attempt]) -> list[AttemptRow]:
    return [AttemptRow(*row) for row in attempts.values_list(*AttemptRow.__struct_fields__)]


def read_totals(totals: QuerySet[Total]) -> list[TotalRow]:
    return [TotalRow(*row) for row in totals.values_list(*TotalRow.__struct_fields__)]


def scan(attempts: QuerySet[Attempt]) -> Iterator[AttemptRow]:
    """One guild's attempts, oldest first, a bounded page at a time."""
    ordered = page = attempts.order_by("started_at", "uuid")
    while rows := read_attempts(page[:_PAGE_ROWS]):
        yield from rows
        last = rows[-1]
        page = ordered.filter(started_at__gte=last.started_at).exclude(
            started_at=last.started_at, uuid__lte=last.uuid
        )


def attempts_in(guild_id: str, totals: QuerySet[Total]) -> QuerySet[Attempt]:
    """Attempts in the buckets of these totals, found by index however few they are."""
    buckets = set(totals.filter(attempts__gt=0).values_list("bucket", flat=True))
    return Attempt.objects.of(guild_id).filter(bucket__in=buckets)


def pending_attempts(guild_id: str, since: datetime) -> QuerySet[Attempt]:
    return Attempt.objects.of(guild_id).filter(completed_at__isnull=True, started_at__gte=since)


def is_overdue() -> Q:
    """Of a pending attempt: it will not report back. One has details only if its work ends later."""
    return Q(started_at__lt=call_deadline_before(clock.now()), details__isnull=True)


def overdue_attempts(guild_id: str, since: datetime) -> QuerySet[Attempt]:
    return pending_attempts(guild_id, since).filter(is_overdue())


def recent_totals(guild_id: str) -> QuerySet[Total]:
    """Of attempts that the guild paid for. The house's are those that the operator paid for."""
    totals = Total.across_guilds.all() if guild_id == HOUSE else Total.objects.of(guild_id)
    return totals.filter(operator_paid=guild_id == HOUSE, day__gte=clock.window_start())


def models_in_use(guild_id: str) -> list[tuple[str, str]]:
    return list(recent_totals(guild_id).values_list("model", "provider").distinct())


def count_pending(guild_id: str, key: str, since: datetime) -> int:
    return pending_attempts(guild_id, since).filter(key=key).exclude(started_at=since).count()


def held_by_running(scope: Scope, since: datetime) -> int:
    running = Attempt.across_guilds.filter(
        completed_at__isnull=True, started_at__gt=since, details__isnull=True
    )
    return int(running.filter(**scope.counted).aggregate(held=ExactSum("hold_micros"))["held"] or 0)
