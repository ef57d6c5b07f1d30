"""Checks each cost, and that the running totals agree with the attempts."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Any

from django.db.models import QuerySet
from msgspec.structs import astuple

from attempts.ledger.models import Attempt, LegacyDay, Total
from attempts.ledger.queries import (
    aggregate,
    read_totals,
    scan,
)
from attempts.ledger.totals import TotalRow, measures_of
from attempts.limits.meters import MeterChanges, verify_meters
from attempts.limits.models import QuotaDay
from attempts.values.completion import Cost, cost_of
from costledger import clock
from costledger.db.transactions import snapshot
from guilds.models import HOUSE
from pricing.rates.book import PriceSource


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
    for attempt in scan(attempts):
        tariff = prices.by_id(attempt.rate_id).tariff if attempt.rate_id else None
        cost = cost_of(attempt.completion, tariff, attempt.endpoint)
        if cost != Cost(attempt.cost_exact, attempt.cost_micros, attempt.covered):
            yield f"attempt {attempt.uuid}: its cost is {attempt.cost_micros}, not {cost.micros}"
        if attempt.day != attempt.started_at.date():
            yield f"attempt {attempt.uuid}: it is filed under the wrong day"


def _verify_totals(guild_id: str, start: date, expected: list[TotalRow]) -> Iterator[str]:
    stored = read_totals(Total.objects.of(guild_id).filter(day__gte=start))
    kept = {astuple(row): row for row in stored if any(measures_of(row))}
    wanted = {astuple(row): row for row in expected}
    differing = [kept.get(values) or wanted[values] for values in kept.keys() ^ wanted.keys()]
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
