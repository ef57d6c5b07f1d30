"""What unpriced attempts would have cost under a rate that was backdated since.

It stands beside the recorded total and never inside it: no attempt changes.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Annotated
from uuid import UUID

from django.db.models import QuerySet
from msgspec import Meta

from attempts.ledger.models import Attempt
from attempts.ledger.queries import aggregate, read_attempts, read_totals
from attempts.ledger.totals import TotalRow
from attempts.values.rows import Dimensions
from costledger import clock
from costledger.wire import Body
from pricing.models import Rate
from pricing.rates.book import PriceSource
from pricing.tariff import Tariff, Usage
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
    unpriced = read_totals(selection.totals(guild_id).filter(currency="", input_known__gt=0))
    if not unpriced:
        return []
    prices = PriceSource.of(guild_id)

    def rate_at(of: Dimensions, at: datetime) -> Rate | None:
        return prices.rate_for(of.model, of.provider, at, operator_paid=of.operator_paid)

    fillable = list(_fillable(guild_id, unpriced, rate_at))
    many = sum(row.attempts for row, _ in fillable) > MAX_PRICED_ONE_BY_ONE
    approximate = many and not selection.correlation_id

    costs = (
        _from_sums(fillable)
        if approximate
        else _one_by_one(selection.attempts(guild_id), fillable, rate_at)
    )
    counts, micros = Counter[str](), Counter[str]()
    for currency, attempts, cost in costs:
        counts[currency] += attempts
        micros[currency] += cost
    return [Retrospective(c, counts[c], str(micros[c]), approximate) for c in sorted(counts)]


def _one_by_one(
    attempts: QuerySet[Attempt], fillable: list[_Fillable], rate_at: _RateAt
) -> Iterator[_Cost]:
    earliest: dict[UUID, datetime] = {}
    for row, rate in sorted(fillable, key=lambda pair: pair[0].day):
        earliest.setdefault(row.bucket, max(rate.effective_at, clock.midnight(row.day)))
    for since in set(earliest.values()):
        buckets = [bucket for bucket, start in earliest.items() if start == since]
        for attempt in read_attempts(attempts.filter(bucket__in=buckets, started_at__gte=since)):
            found = rate_at(attempt, attempt.started_at)
            if found and (charge := found.tariff.charge(attempt.usage)):
                yield found.currency, 1, charge.cost_micros


def _fillable(guild_id: str, unpriced: list[TotalRow], rate_at: _RateAt) -> Iterator[_Fillable]:
    """Of the day on which a rate begins, only the attempts from then on."""
    for row in unpriced:
        if rate := rate_at(row, clock.midnight(row.day)):
            yield row, rate
        elif rate := rate_at(row, end := clock.midnight(row.day + clock.DAY)):
            while earlier := rate_at(row, rate.effective_at - timedelta(milliseconds=1)):
                rate = earlier
            after = Attempt.objects.of(guild_id).filter(
                bucket=row.bucket, started_at__gte=rate.effective_at, started_at__lt=end
            )
            yield from ((part, rate) for part in aggregate(after))


def _from_sums(fillable: list[_Fillable]) -> Iterator[_Cost]:
    """The day's mean attempt decides the tier."""
    for row, rate in fillable:
        cached = (row.cache_read_tokens, row.cache_write_tokens, row.long_cache_write_tokens)
        tariff = rate.tariff
        if tariff.tier_above is not None:
            tariff = Tariff(tariff.base, tariff.tier_above * row.input_known, tariff.tier)
        if charge := tariff.charge(Usage(row.input_tokens, row.output_tokens, *cached)):
            yield rate.currency, row.input_known, charge.cost_micros
