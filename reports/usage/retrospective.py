"""What unpriced attempts would have cost under a rate that was backdated since.

It stands beside the recorded total and never inside it: no attempt changes.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from attempts.ledger.entries import Dimensions
from attempts.ledger.oracle import read_entries, read_totals
from attempts.ledger.totals import TotalRow
from costledger import clock
from costledger.wire import Body
from pricing.book import PriceSource
from pricing.models import Rate
from pricing.tariff import Tariff, Usage
from reports.usage.selection import Selection

# Past this many attempts, the estimate comes from running totals, so that it stays quick.
MAX_PRICED_ONE_BY_ONE = 1000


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

    fillable = [row for row in unpriced if rate_at(row, clock.midnight(row.day + clock.DAY))]
    many = sum(row.attempts for row in fillable) > MAX_PRICED_ONE_BY_ONE
    approximate = many and not selection.correlation_id

    def costs() -> Iterator[tuple[str, int, int]]:
        if approximate:
            for row in fillable:
                if rate := rate_at(row, clock.midnight(row.day)):
                    yield rate.currency, row.input_known, _cost_of_sums(row, rate)
            return
        attempts = selection.attempts(guild_id).filter(bucket__in={row.bucket for row in fillable})
        for entry in read_entries(attempts):
            rate = rate_at(entry, entry.started_at)
            if rate and (charge := rate.tariff.charge(entry.usage)):
                yield rate.currency, 1, charge.cost_micros

    counts, micros = Counter[str](), Counter[str]()
    for currency, attempts, cost in costs():
        counts[currency] += attempts
        micros[currency] += cost
    return [Retrospective(c, counts[c], str(micros[c]), approximate) for c in sorted(counts)]


def _cost_of_sums(row: TotalRow, rate: Rate) -> int:
    """The day's mean attempt decides the tier."""
    cached = (row.cache_read_tokens, row.cache_write_tokens, row.long_cache_write_tokens)
    tariff = rate.tariff
    if tariff.tier_above is not None:
        tariff = Tariff(tariff.base, tariff.tier_above * row.input_known, tariff.tier)
    charge = tariff.charge(Usage(row.input_tokens, row.output_tokens, *cached))
    return charge.cost_micros if charge else 0
