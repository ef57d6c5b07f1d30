"""Which of a bill's names each model goes under."""

from collections import defaultdict
from datetime import date
from itertools import chain

from reports.reconciliation import cloud_names
from reports.reconciliation.bills import NO_MODEL, Bill, Cell
from reports.reconciliation.names import OTHER_KINDS, family, tool_name

_TOOLS = {tool_name(kind): kind for kind in OTHER_KINDS}


class Names:
    """Which of the bill's names a model goes under."""

    def __init__(self, bill: Bill) -> None:
        models = [(name, cell) for (_, name), cell in bill.cells.items() if name not in _TOOLS]
        self._counted = {model for model, cell in models if cell.tokens}
        self._charged = {model for model, cell in models if cell.amounts}
        self._family = cloud_names.family if bill.describes_models else family
        self._billed = self._counted | self._charged
        # An export that was not grouped by model can be compared by day only.
        self.is_ungrouped = {NO_MODEL} in (self._counted, self._charged)
        # A tool's charge is then in the day's one amount, unless the bill lists it apart.
        self.tools = {
            _TOOLS[name]
            for (_, name), cell in bill.cells.items()
            if name in _TOOLS and (cell.amounts or self._charged != {NO_MODEL})
        }
        self._families: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._billed):
            self._families[self._family(name)].append(name)

    def of_billed(self, name: str) -> str:
        """Where usage and costs name a model's versions differently, the versions go together."""
        if _TOOLS.get(name) in self.tools:
            return name
        if self.is_ungrouped:
            return NO_MODEL
        versions = self._families[self._family(name)]
        counted, charged = (
            self._counted.intersection(versions),
            self._charged.intersection(versions),
        )
        return versions[0] if counted and charged and counted != charged else name

    def _listed_as(self, served: str, requested: str) -> str | None:
        candidates = [name for name in (served, requested) if name]
        exact = (name for name in candidates if name in self._billed)
        related = (
            name for each in candidates for name in self._families.get(self._family(each), ())
        )
        return next(chain(exact, related), None)

    def lists(self, served: str, requested: str) -> bool:
        return self._listed_as(served, requested) is not None

    def of_recorded(self, served: str, requested: str) -> str | None:
        if found := self._listed_as(served, requested):
            return self.of_billed(found)
        return NO_MODEL if self.is_ungrouped else None


def billed_cells(bill: Bill, names: Names) -> dict[tuple[date, str], Cell]:
    cells: dict[tuple[date, str], Cell] = defaultdict(Cell)
    for (day, model), cell in bill.cells.items():
        cells[day, names.of_billed(model)].include(cell)
    for cell in cells.values():
        if cell.is_uncounted:  # Some of its counts would pass for all of them.
            cell.tokens.clear()
    return cells
