"""Checks each cost, and that the running totals agree with the attempts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any, TypeVar

from django.db.models import QuerySet
from msgspec.structs import astuple

from attempts.ledger.costing import recomputed_cost
from attempts.ledger.itemizing import Itemization, disagreements
from attempts.ledger.line_totals import LineTotals, read_line_totals
from attempts.ledger.models import Attempt, LegacyDay, LineTotal, Total
from attempts.ledger.queries import (
    aggregate,
    read_totals,
    scan,
)
from attempts.ledger.totals import TotalRow, measures_of
from attempts.limits.meters import MeterChanges, verify_meters
from attempts.limits.models import QuotaDay
from attempts.values.rows import Dimensions
from costledger import clock
from costledger.db.transactions import snapshot
from guilds.models import HOUSE

Row = TypeVar("Row", bound=Dimensions)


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
            *_verify_attempts(guild_id, start, attempts),
            *_verify_totals(guild_id, start, expected),
            *_verify_quota(guild_id, start, expected),
            *verify_meters(guild_id, start, meters),
        ]


def verify_deployment() -> list[str]:
    """The deployment's meters sum the operator-paid attempts of all guilds, deleted ones too."""
    start = clock.window_start()
    with snapshot():
        meters = MeterChanges()
        paid_for = Total.across_guilds.filter(day__gte=start, operator_paid=True)
        for row in read_totals(paid_for.filter(guild__deleting=False)):
            meters.count(row, row.attempts, row.cost_micros, row.hold_micros)
        return list(verify_meters(HOUSE, start, meters, at_least=True))


def _verify_attempts(guild_id: str, start: date, attempts: QuerySet[Attempt]) -> Iterator[str]:
    lines, items = LineTotals(), Itemization()
    for attempt in scan(attempts):
        cost = recomputed_cost(attempt)
        if (cost.exact, cost.micros) != (attempt.cost_exact, attempt.cost_micros):
            yield f"attempt {attempt.uuid}: its cost is {attempt.cost_micros}, not {cost.micros}"
        if attempt.covered and cost.exact is None:
            yield f"attempt {attempt.uuid}: it is marked as covered, and has no cost"
        if attempt.day != attempt.started_at.date():
            yield f"attempt {attempt.uuid}: it is filed under the wrong day"
        lines.count(attempt, +1)
        items.count(attempt)
    yield from disagreements(guild_id, start, items)
    stored = read_line_totals(LineTotal.objects.of(guild_id).filter(day__gte=start))
    for day, unit in sorted({(row.day, row.unit) for row in _differing(stored, lines.values())}):
        yield f"{day}: the total of {unit} differs from its attempts"


def _differing(kept: Iterable[Row], wanted: Iterable[Row]) -> list[Row]:
    one, other = ({astuple(row): row for row in rows} for rows in (kept, wanted))
    return [one.get(values) or other[values] for values in one.keys() ^ other.keys()]


def _verify_totals(guild_id: str, start: date, expected: list[TotalRow]) -> Iterator[str]:
    stored = read_totals(Total.objects.of(guild_id).filter(day__gte=start))
    differing = _differing((row for row in stored if any(measures_of(row))), expected)
    for day, model, outcome in sorted({(row.day, row.model, row.outcome) for row in differing}):
        yield f"{day}: the total for {model} ({outcome}) differs from its attempts"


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
