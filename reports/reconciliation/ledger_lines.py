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
from reports.reconciliation.gap import Recorded
from reports.reconciliation.matching import Names
from reports.reconciliation.names import KINDS, TOKEN_KINDS, tool_name

_KIND_OF_UNIT = {unit.name: kind for kind, unit in KINDS.items()}


class SummedLine(NamedTuple):
    day: date
    name: str  # Of the cell that holds its attempts.
    currency: str
    unit: Unit
    model: str  # Empty unless another model did this work, or it is waived.
    quantity: int = 0
    exact: int = 0


def summed_lines(rows: list[LineRow], name_of: Callable[[str, str], str]) -> Iterator[SummedLine]:
    thousandths, exact = Counter[SummedLine](), Counter[SummedLine]()
    for row in rows:
        name = name_of(row.served_model, row.model)
        line = SummedLine(row.day, name, row.currency, UNITS[row.unit], row.line_model)
        thousandths[line] += row.thousandths
        exact[line] += row.cost_exact
    for line, amount in thousandths.items():
        yield line._replace(quantity=(amount + 500) // 1000, exact=exact[line])


def add_line(
    cells: dict[tuple[date, str], Recorded], line: SummedLine, bill: Bill, names: Names
) -> None:
    """Count its quantity, and move it if the bill lists it under a tool or another model."""
    kind, home = _kind_on(bill, line.unit), cells[line.day, line.name]
    if kind in TOKEN_KINDS:  # The running totals have counted these with their attempts.
        home.tokens.setdefault(line.currency, Counter())[kind] -= line.quantity
    if line.model == WAIVED:  # No bill lists it.
        return
    name = line.model and (names.of_recorded(line.model, "") or line.model)
    if _KIND_OF_UNIT.get(line.unit.name) in names.tools:
        name = tool_name(_KIND_OF_UNIT[line.unit.name])
    target = cells[line.day, name or line.name]
    counts = target.tokens.setdefault(line.currency, Counter())
    if kind:
        counts[kind] += line.quantity
    for cell, sign in ((home, -1), (target, +1)):
        cell.exact[line.currency] += sign * line.exact
        cell.micros[line.currency] += sign * round_to_micros(line.exact)


def _kind_on(bill: Bill, unit: Unit) -> str | None:
    """The kind under which the bill counts this unit, if it does."""
    kinds = (_KIND_OF_UNIT.get(each.name) for each in (unit, *unit.wholes))
    return next((kind for kind in kinds if kind in bill.token_kinds), None)
