"""The running totals worked out afresh from the attempts, and the check that the two agree."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Any

from django.db.models import Count, Q, QuerySet, Sum

from attempts.ledger.models import Attempt, LegacyDay, QuotaDay, Total
from attempts.ledger.totals import MEASURES, TotalRow
from attempts.limits.meters import MeterChanges, verify_meters
from attempts.values.completion import Cost, cost_of
from attempts.values.rows import DIMENSIONS, Entry, bucket_of, dimensions_of
from costledger import clock
from costledger.db.fields import ExactSum
from costledger.db.transactions import snapshot
from guilds.models import HOUSE
from pricing.book import PriceSource

_PAGE_ROWS = 5000
_KNOWN = Q(input_tokens__isnull=False)
_COUNTS = ("attempts", "dispatched", "covered", "input_known", "output_known")
_FROM_ATTEMPTS: dict[str, Any] = {
    "attempts": Count("*"),
    "dispatched": Count("pk", filter=~Q(claim="")),
    "covered": Count("pk", filter=Q(covered=True)),
    "input_known": Count("input_tokens"),
    "output_known": Count("output_tokens"),
    "output_tokens": ExactSum("output_tokens"),
    "hold_micros": ExactSum("hold_micros"),
}


def sums(rows: QuerySet[Any], *by: str) -> Iterator[tuple[tuple[Any, ...], list[int]]]:
    """Each group's values and its `MEASURES`, from either running totals or attempts."""
    if rows.model is Total:
        measures = [(Sum if m in _COUNTS else ExactSum)(m) for m in MEASURES]
    else:
        measures = [_FROM_ATTEMPTS.get(m) or ExactSum(m, filter=_KNOWN) for m in MEASURES]
    named = {f"sum_{name}": measure for name, measure in zip(MEASURES, measures, strict=True)}
    for row in rows.values_list(*by).annotate(**named).order_by():
        yield row[: len(by)], [int(number or 0) for number in row[len(by) :]]


def aggregate(attempts: QuerySet[Attempt]) -> list[TotalRow]:
    groups = sums(attempts, "guild_id", "day", "bucket", *DIMENSIONS)
    return [TotalRow(*values, *measures) for values, measures in groups]


def read_entries(attempts: QuerySet[Attempt]) -> list[Entry]:
    return [Entry(*row) for row in attempts.values_list(*Entry.__struct_fields__)]


def read_totals(totals: QuerySet[Total]) -> list[TotalRow]:
    return [TotalRow(*row) for row in totals.values_list(*TotalRow.__struct_fields__)]


def scan(attempts: QuerySet[Attempt]) -> Iterator[Entry]:
    """One guild's attempts, oldest first, a bounded page at a time."""
    ordered = page = attempts.order_by("started_at", "uuid")
    while entries := read_entries(page[:_PAGE_ROWS]):
        yield from entries
        last = entries[-1]
        page = ordered.filter(started_at__gte=last.started_at).exclude(
            started_at=last.started_at, uuid__lte=last.uuid
        )


def verify(guild_id: str) -> list[str]:
    """Every disagreement within the last 90 days, as seen in one snapshot."""
    start = clock.window_start()
    with snapshot():
        attempts = Attempt.objects.of(guild_id).filter(started_at__gte=clock.midnight(start))
        expected = aggregate(attempts)
        meters = MeterChanges()
        for row in expected:
            meters.count(row, row.attempts, row.cost_micros, row.hold_micros)
        return [
            *_verify_attempts(guild_id, attempts),
            *_verify_totals(guild_id, start, expected),
            *_verify_quota(guild_id, start, expected),
            *verify_meters(guild_id, start, meters),
        ]


def verify_deployment() -> list[str]:
    """The deployment's meters sum the operator-paid attempts of all guilds, deleted ones too."""
    start = clock.window_start()
    with snapshot():
        meters = MeterChanges()
        for row in read_totals(Total.across_guilds.filter(day__gte=start, operator_paid=True)):
            meters.count(row, row.attempts, row.cost_micros, row.hold_micros)
        return list(verify_meters(HOUSE, start, meters, at_least=True))


def _verify_attempts(guild_id: str, attempts: QuerySet[Attempt]) -> Iterator[str]:
    prices = PriceSource.of(guild_id)
    for entry in scan(attempts):
        tariff = prices.by_id(entry.rate_id).tariff if entry.rate_id else None
        cost = cost_of(entry.completion, tariff, entry.endpoint)
        if cost != Cost(entry.cost_exact, entry.cost_micros, entry.covered):
            yield f"attempt {entry.uuid}: its cost is {entry.cost_micros}, not {cost.micros}"
        if (entry.day, entry.bucket) != (entry.started_at.date(), bucket_of(dimensions_of(entry))):
            yield f"attempt {entry.uuid}: it is filed under the wrong day or bucket"


def _verify_totals(guild_id: str, start: date, expected: list[TotalRow]) -> Iterator[str]:
    stored = read_totals(Total.objects.of(guild_id).filter(day__gte=start))
    kept = {(row.day, row.bucket): row for row in stored if any(getattr(row, m) for m in MEASURES)}
    wanted = {(row.day, row.bucket): row for row in expected}
    for key in sorted(kept.keys() | wanted.keys()):
        if kept.get(key) != wanted.get(key):
            row = kept.get(key) or wanted[key]
            yield f"{row.day}: the total for {row.model} ({row.outcome}) differs from its attempts"


def _verify_quota(guild_id: str, start: date, expected: list[TotalRow]) -> Iterator[str]:
    def days(table: Any) -> Any:
        rows = table.objects.of(guild_id).filter(day__gte=start)
        return rows.values_list("day", "calls", "input_tokens")

    balance: dict[date, list[int]] = defaultdict(lambda: [0, 0])
    counted = [(row.day, row.attempts, row.input_tokens) for row in expected]
    for sign, rows in ((1, days(QuotaDay)), (-1, days(LegacyDay)), (-1, counted)):
        for day, calls, tokens in rows:
            balance[day][0] += sign * calls
            balance[day][1] += sign * tokens
    for day, (calls, tokens) in sorted(balance.items()):
        if calls or tokens:
            yield f"{day}: the quota is off by {calls} calls and {tokens} input tokens"
