"""How an attempt's cost divides among the common tokens, and what the cache saved it."""

from collections import defaultdict
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from attempts.ledger.costing import lines_with_waivers_apart
from attempts.values.rows import AttemptRow
from pricing.rates.book import tariff_of
from pricing.tariff import ChargedLine, Exact, Tariff
from pricing.units import CACHE_READ, CACHE_WRITE, INPUT, LONG_CACHE_WRITE, OUTPUT, REASONING, Unit
from pricing.usage import Usage

_CACHES = (CACHE_READ, CACHE_WRITE, LONG_CACHE_WRITE)


class TokenCosts(NamedTuple):
    """Exact amounts. A cost that the provider stated is in none of them."""

    input_exact: int = 0  # Neither read from the cache nor written to it.
    output_exact: int = 0
    cache_read_exact: int = 0
    cache_write_exact: int = 0
    cache_saved_exact: int = 0  # Against the price of plain input. Writes may make it negative.


def token_costs(attempt: AttemptRow) -> TokenCosts:
    if attempt.cost_exact is None:
        return TokenCosts()
    is_plain = attempt.units is None and attempt.details is None
    prices = is_plain and _flat_prices(tariff_of(attempt.rate_id, attempt.list_discount))
    if not prices:
        return from_lines(attempt)
    # Most calls end here, which spares the commit from pricing them a second time.
    input_price, output_price, read_price, write_price, long_price = prices
    reads, writes = attempt.cache_read_tokens or 0, attempt.cache_write_tokens or 0
    long_writes = attempt.long_cache_write_tokens or 0
    output, read = (attempt.output_tokens or 0) * output_price, reads * read_price
    write = writes * write_price + long_writes * long_price
    saved = (reads + writes + long_writes) * input_price - read - write
    return TokenCosts(attempt.cost_exact - output - read - write, output, read, write, saved)


@lru_cache(maxsize=1024)
def _flat_prices(tariff: Tariff | None) -> tuple[int, ...]:
    """Nothing, unless they are whole numbers that are the same at any size and hour."""
    if tariff is None or not tariff.prices(INPUT) or tariff.prices(REASONING):
        return ()
    if any(line.above is not None or line.hours for line in tariff.lines):
        return ()
    plain = tariff.usual_price(INPUT)
    cached = [plain if (own := tariff.usual_price(unit)) is None else own for unit in _CACHES]
    prices: Any = (plain, tariff.usual_price(OUTPUT) or 0, *cached)
    return prices if all(type(price) is int for price in prices) else ()


def from_lines(attempt: AttemptRow) -> TokenCosts:
    lines = [line for line in lines_with_waivers_apart(attempt) if line.price is not None]
    costs: dict[Unit, Exact] = defaultdict(int)
    saved: Exact = 0
    for line in lines:
        costs[line.unit] += line.exact
        is_cached = line.unit in _CACHES or any(whole in _CACHES for whole in line.unit.wholes)
        if is_cached and (price := _uncached_price(attempt, line, lines)) is not None:
            saved += int(line.quantity) * price - line.exact
    output, write = costs[OUTPUT] + costs[REASONING], costs[CACHE_WRITE] + costs[LONG_CACHE_WRITE]
    return TokenCosts(*map(int, (costs[INPUT], output, costs[CACHE_READ], write, saved)))


def _uncached_price(
    attempt: AttemptRow, cached: ChargedLine, lines: list[ChargedLine]
) -> Exact | None:
    """A call that was cached throughout has no line of plain input, so its rate is asked."""
    unit = cached.unit.part_of[-1]
    plain = [line for line in lines if (line.unit, line.model) == (unit, cached.model)]
    tariff = tariff_of(attempt.rate_id, attempt.list_discount)
    if not plain and tariff and not cached.model:
        usage = attempt.usage
        others: Any = {} if unit is INPUT else {unit.name: usage.input_tokens or 0}
        uncached = Usage(
            usage.input_tokens, others=others, service_tier=usage.service_tier, region=usage.region
        )
        plain = tariff.charge(uncached, attempt.started_at).lines
    return Fraction(plain[0].exact, int(plain[0].quantity)) if plain else None
