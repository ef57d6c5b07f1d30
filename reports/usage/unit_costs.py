"""A cost divided among all its units, and what the cache saved."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from attempts.ledger import queries
from attempts.ledger.token_costs import TokenCosts, token_costs
from pricing.money import round_to_micros, to_decimal_string
from pricing.units import CACHE_READ, CACHE_WRITE, COMMON, INPUT, OUTPUT, Unit
from reports.usage.selection import EVERYTHING, Selection
from reports.usage.units import UnitTally, unit_tallies

_SUMS = (
    *("attempts", "usage_known", "covered", "cost_exact", "input_tokens", "output_tokens"),
    *("cache_read_tokens", "cache_write_tokens", "long_cache_write_tokens"),
)


@dataclass
class UnitCost:
    """Its quantity leaves out the parts that are listed by themselves."""

    unit: Unit
    thousandths: int = 0
    exact: int | None = None  # None is unknown.
    is_partial: bool = False

    @property
    def quantity(self) -> str:
        return to_decimal_string(self.thousandths, scale=1000)

    @property
    def cost_micros(self) -> int | None:
        return None if self.exact is None else round_to_micros(self.exact)


class UnitCosts:
    def __init__(self, sums: Counter[str], others: list[UnitTally]) -> None:
        self.exact = sums["cost_exact"]
        self.input_tokens, self.output_tokens = sums["input_tokens"], sums["output_tokens"]
        self.cache_read_tokens = sums["cache_read_tokens"]
        writes = sums["cache_write_tokens"] + sums["long_cache_write_tokens"]
        plain = self.input_tokens - self.cache_read_tokens - writes
        tokens = {
            INPUT: UnitCost(INPUT, 1000 * plain, sums["input_exact"]),
            OUTPUT: UnitCost(OUTPUT, 1000 * self.output_tokens, sums["output_exact"]),
            CACHE_READ: UnitCost(
                CACHE_READ, 1000 * self.cache_read_tokens, sums["cache_read_exact"]
            ),
            CACHE_WRITE: UnitCost(CACHE_WRITE, 1000 * writes, sums["cache_write_exact"]),
        }
        rest = _across_currencies(others)
        for each in rest:
            if whole := next((whole for whole in each.unit.wholes if whole in COMMON), None):
                tokens[whole].thousandths -= each.thousandths
        units = [each for each in (*tokens.values(), *rest) if each.thousandths > 0 or each.exact]
        # A provider that states a cost does not say how it divides.
        self.undivided_exact = self.exact - sum(each.exact or 0 for each in units)
        lacks_prices = sums["covered"] < sums["usage_known"] or self.undivided_micros > 0
        self.lacks_usage = sums["usage_known"] < sums["attempts"]
        self.is_partial = lacks_prices or self.lacks_usage
        for each in tokens.values():
            each.is_partial = self.is_partial
            each.exact = each.exact or (None if lacks_prices else 0)
        for each in rest:
            each.is_partial |= self.lacks_usage
        self.units = sorted(units, key=lambda each: (each.exact is None, -(each.exact or 0)))
        saved = sums["cache_saved_exact"]
        is_known = (self.cache_read_tokens or writes) and (saved or not lacks_prices)
        self.cache_saved_micros = round_to_micros(saved) if is_known else None

    @property
    def undivided_micros(self) -> int:
        return round_to_micros(self.undivided_exact)


def _across_currencies(tallies: list[UnitTally]) -> list[UnitCost]:
    costs: dict[Unit, UnitCost] = {}
    for tally in tallies:
        cost = costs.setdefault(tally.unit, UnitCost(tally.unit))
        cost.thousandths += tally.thousandths
        cost.is_partial |= tally.priced < tally.lines
        if tally.priced:
            cost.exact = (cost.exact or 0) + tally.cost_exact
    return list(costs.values())


def unit_costs(guild_id: str, selection: Selection) -> UnitCosts:
    """The selection must be in one currency."""
    return unit_costs_by(guild_id, selection, None).get(None) or UnitCosts(Counter(), [])


def unit_costs_by(
    guild_id: str, selection: Selection, column: str | None, only: Q = EVERYTHING
) -> dict[Any, UnitCosts]:
    others: dict[Any, list[UnitTally]] = {}
    for (key, _), tallies in unit_tallies(guild_id, selection, column, only).items():
        others.setdefault(key, []).extend(tallies)
    sums: dict[Any, Counter[str]] = {}
    for key, amounts in _sums(guild_id, selection, column, only):
        sums.setdefault(key, Counter()).update(amounts)
    return {key: UnitCosts(each, others.get(key, [])) for key, each in sums.items()}


def _sums(
    guild_id: str, selection: Selection, column: str | None, only: Q
) -> Iterator[tuple[Any, dict[str, int]]]:
    rows = selection.rows(guild_id).filter(only)
    names = _SUMS if selection.correlation_id else _SUMS + TokenCosts._fields
    for (key,), amounts in queries.sums(rows, column or "guild_id", of=names):
        yield key if column else None, dict(zip(names, amounts, strict=True))
    for attempt in queries.read_attempts(rows) if selection.correlation_id else ():
        yield getattr(attempt, column) if column else None, token_costs(attempt)._asdict()
