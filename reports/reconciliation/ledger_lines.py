"""The ledger's lines in other units and of other models, filed where a bill lists them."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date
from typing import NamedTuple

from attempts.ledger.costing import WAIVED
from attempts.ledger.line_totals import LineRow
from pricing.money import round_to_micros
from pricing.units import UNITS, Unit
from reports.reconciliation.bills import Bill
from reports.reconciliation.matching import Names
from reports.reconciliation.names import KIND_OF_UNIT, TOKEN_KINDS, tool_name
from reports.reconciliation.recorded import Recorded


class SummedLine(NamedTuple):
    day: date
    name: str  # Of the cell that holds its attempts.
    currency: str
    unit: Unit
    model: str  # Empty unless another model did this work, or it is waived.
    quantity: int = 0
    exact: int = 0
    unpriced: int = 0


def summed_lines(rows: list[LineRow], name_of: Callable[[str, str], str]) -> Iterator[SummedLine]:
    thousandths, exact, unpriced = (Counter[SummedLine]() for _ in range(3))
    for row in rows:
        name = name_of(row.served_model, row.model)
        line = SummedLine(row.day, name, row.currency, UNITS[row.unit], row.line_model)
        thousandths[line] += row.thousandths
        exact[line] += row.cost_exact
        unpriced[line] += row.lines - row.priced
    for line, amount in thousandths.items():
        yield line._replace(
            quantity=(amount + 500) // 1000, exact=exact[line], unpriced=unpriced[line]
        )


def add_line(
    cells: dict[tuple[date, str], Recorded], line: SummedLine, bill: Bill, names: Names
) -> None:
    """Count its quantity, and move it if the bill lists it under a tool or another model."""
    home = cells[line.day, line.name]
    if common := bill.kind_of(line.unit, TOKEN_KINDS):  # Counted already, with its attempts.
        home.tokens.setdefault(line.currency, Counter())[common] -= line.quantity
    if line.model == WAIVED:  # No bill lists it.
        return
    name = line.model and (names.of_recorded(line.model, "") or line.model)
    if KIND_OF_UNIT.get(line.unit) in names.tools:
        name = tool_name(KIND_OF_UNIT[line.unit])
    target = cells[line.day, name or line.name]
    counts = target.tokens.setdefault(line.currency, Counter())
    if kind := bill.kind_of(line.unit):
        counts[kind] += line.quantity
    if target is not home:
        target.with_gaps += line.unpriced
    for cell, sign in ((home, -1), (target, +1)):
        cell.exact[line.currency] += sign * line.exact
        cell.micros[line.currency] += sign * round_to_micros(line.exact)
