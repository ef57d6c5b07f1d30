"""What unpriced attempts would have cost under a rate that was backdated since.

It stands beside the recorded total and never inside it: no attempt changes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from typing import Annotated
from uuid import UUID

from django.db.models import QuerySet
from msgspec import Meta

from attempts.ledger.costing import Costing, with_rate
from attempts.ledger.line_totals import read_line_totals
from attempts.ledger.models import Attempt, LineTotal
from attempts.ledger.queries import aggregate, read_attempts, read_totals
from attempts.ledger.totals import TotalRow
from attempts.values.rows import Dimensions
from costledger import clock
from costledger.wire import Body
from pricing.models import Rate
from pricing.rates.source import PriceSource
from pricing.usage import Quantity, Usage
from reports.usage.selection import Selection

# Past this many attempts, the estimate comes from running totals, so that it stays quick.
MAX_PRICED_ONE_BY_ONE = 1000

_RateAt = Callable[[Dimensions, datetime], Rate | None]
_Fillable = tuple[TotalRow, Rate]
_Cost = tuple[str, int, int]  # A currency, a number of attempts, and their cost in micros.


class Retrospective(Body):
    currency: str
    attempts: int
    cost_micros: str
    approximate: Annotated[bool, Meta(description="From daily sums, not attempt by attempt.")]


def retrospective_estimates(guild_id: str, selection: Selection) -> list[Retrospective]:
    totals = selection.totals(guild_id).filter(currency="", usage_known__gt=0)
    if not (used := set(totals.values_list("model", "provider").distinct())):
        return []
    prices, tomorrow = PriceSource.of(guild_id), clock.midnight(clock.today() + clock.DAY)
    prices.house.preload(model for model, _ in used)
    with_rates = {model for model, provider in used if prices.rate_for(model, provider, tomorrow)}
    unpriced = read_totals(totals.filter(model__in=with_rates))

    def rate_at(of: Dimensions, at: datetime) -> Rate | None:
        return prices.rate_for(of.model, of.provider, at, operator_paid=of.operator_paid)

    fillable = list(_fillable(guild_id, unpriced, rate_at))
    many = sum(row.attempts for row, _ in fillable) > MAX_PRICED_ONE_BY_ONE
    approximate = many and not selection.correlation_id

    # Buckets and days narrow these, and a range of time would draw a planner from their index.
    attempts = (
        selection.attempts(guild_id) if selection.correlation_id else Attempt.objects.of(guild_id)
    )
    costs = (
        _from_sums(fillable, selection.line_totals(guild_id))
        if approximate
        else _one_by_one(attempts, fillable, prices, rate_at)
    )
    counts, micros = Counter[str](), Counter[str]()
    for currency, count, cost in costs:
        counts[currency] += count
        micros[currency] += cost
    return [Retrospective(c, counts[c], str(micros[c]), approximate) for c in sorted(counts)]


def _one_by_one(
    attempts: QuerySet[Attempt], fillable: list[_Fillable], prices: PriceSource, rate_at: _RateAt
) -> Iterator[_Cost]:
    earliest: dict[UUID, datetime] = {}
    for row, rate in sorted(fillable, key=lambda pair: pair[0].day):
        earliest.setdefault(row.bucket, max(rate.effective_at, clock.midnight(row.day)))
    days = {row.day for row, _ in fillable}
    for since in set(earliest.values()):
        buckets = [bucket for bucket, start in earliest.items() if start == since]
        later = attempts.filter(bucket__in=buckets, day__in=days).exclude(started_at__lt=since)
        for attempt in read_attempts(later):
            if found := rate_at(attempt, attempt.started_at):
                priced, _, cost = Costing(with_rate(attempt, found), prices).priced(
                    attempt.completion
                )
                if cost.micros is not None:
                    yield priced.currency, 1, cost.micros


def _fillable(guild_id: str, unpriced: list[TotalRow], rate_at: _RateAt) -> Iterator[_Fillable]:
    """Of the day on which a rate begins, only the attempts from then on."""
    for row in unpriced:
        if rate := rate_at(row, clock.midnight(row.day)):
            yield row, rate
        elif rate := rate_at(row, clock.midnight(row.day + clock.DAY)):
            while earlier := rate_at(row, rate.effective_at - timedelta(milliseconds=1)):
                rate = earlier
            after = Attempt.objects.of(guild_id).filter(
                bucket=row.bucket, day=row.day, started_at__gte=rate.effective_at
            )
            yield from ((part, rate) for part in aggregate(after))


def _from_sums(fillable: list[_Fillable], lines: QuerySet[LineTotal]) -> Iterator[_Cost]:
    """The day's mean attempt decides the tier, and noon the hour."""
    others: dict[tuple[date, UUID], dict[str, Quantity]] = defaultdict(dict)
    for line in read_line_totals(lines.filter(currency="", line_model="")):
        others[line.day, line.bucket][line.unit] = line.thousandths / 1000
    for row, rate in fillable:
        if not row.usage_known:
            continue
        usage = Usage(
            row.input_tokens if row.input_known else None,
            row.output_tokens,
            row.cache_read_tokens,
            row.cache_write_tokens,
            row.long_cache_write_tokens,
            others=others[row.day, row.bucket],
        )
        usage, noon = (
            rate.tariff.with_request_fee(usage, row.usage_known),
            clock.midnight(row.day) + clock.DAY / 2,
        )
        micros = rate.tariff.charge(usage, noon, calls=row.usage_known).cost_micros
        if micros is not None:
            yield rate.currency, row.usage_known, micros
