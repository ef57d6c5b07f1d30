"""Usage and cost in other units than the common tokens: searches, seconds, audio tokens, fees."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, Sum

from attempts.ledger.line_totals import LineTotals
from attempts.ledger.queries import read_attempts
from costledger.db.fields import ExactSum
from pricing.money import round_to_micros, to_decimal_string
from pricing.units import COMMON, UNITS, Unit
from reports.usage.selection import EVERYTHING, Selection

_SUMS = ("thousandths", "lines", "priced", "cost_exact")


@dataclass
class UnitTally:
    unit: Unit
    currency: str
    thousandths: int = 0
    lines: int = 0
    priced: int = 0
    cost_exact: int = 0

    @property
    def quantity(self) -> str:
        return to_decimal_string(self.thousandths, scale=1000)

    @property
    def cost_micros(self) -> int | None:
        return round_to_micros(self.cost_exact) if self.priced else None


def unit_tallies(
    guild_id: str, selection: Selection, by: str | None = None, only: Q = EVERYTHING
) -> dict[tuple[Any, str], list[UnitTally]]:
    """By the value of a column and the currency, as tallies are."""
    tallies: dict[tuple[Any, str], dict[str, UnitTally]] = defaultdict(dict)
    for key, currency, name, sums in _sums(guild_id, selection, by, only):
        if UNITS[name] not in COMMON:
            tally = tallies[key, currency].setdefault(name, UnitTally(UNITS[name], currency))
            for field, amount in zip(_SUMS, sums, strict=True):
                setattr(tally, field, getattr(tally, field) + int(amount))
    return {key: [units[name] for name in sorted(units)] for key, units in tallies.items()}


def _sums(
    guild_id: str, selection: Selection, by: str | None, only: Q
) -> Iterator[tuple[Any, str, str, Iterable[int]]]:
    if selection.correlation_id:
        with_lines = Q(units__isnull=False) | Q(details__isnull=False)
        attempts = read_attempts(selection.attempts(guild_id).filter(only, with_lines))
        for row in LineTotals.of(attempts).values():
            key = getattr(row, by) if by else None
            yield key, row.currency, row.unit, [getattr(row, field) for field in _SUMS]
        return
    columns = ["currency", "unit", *([by] if by else [])]
    measures = ExactSum("thousandths"), Sum("lines"), Sum("priced"), ExactSum("cost_exact")
    totals = selection.line_totals(guild_id).filter(only)
    groups = totals.values_list(*columns).annotate(*measures).order_by()
    for values in groups:
        yield values[2] if by else None, values[0], values[1], values[len(columns) :]
