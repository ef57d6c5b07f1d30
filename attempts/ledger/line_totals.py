"""Running totals of lines: those beyond the common tokens, those of other models, and waived ones."""

import math
from collections.abc import Iterable
from datetime import date
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from attempts.ledger.costing import lines_with_waivers_apart
from attempts.ledger.models import LineTotal
from attempts.values.rows import AttemptRow, Dimensions, dimensions_of
from costledger.db.bulk import BulkTable
from pricing.units import COMMON
from pricing.usage import thousandths


class LineRow(Dimensions, gc=False):
    unit: str
    line_model: str
    thousandths: int = 0
    lines: int = 0
    priced: int = 0
    cost_exact: int = 0


_LINES = BulkTable(LineTotal, LineRow, key=("guild_id", "day", "bucket", "unit", "line_model"))


class LineTotals(dict[tuple[str, date, UUID, str, str], LineRow]):
    @classmethod
    def of(cls, attempts: Iterable[AttemptRow]) -> "LineTotals":
        totals = cls()
        for attempt in attempts:
            totals.count(attempt, +1)
        return totals

    def count(self, attempt: AttemptRow, sign: int) -> None:
        if attempt.units is None and attempt.details is None:
            return
        bucket = (attempt.guild_id, attempt.day, attempt.bucket)
        for line in lines_with_waivers_apart(attempt):
            if line.unit in COMMON and not line.model:
                continue
            names = (line.unit.name, line.model)
            if (row := self.get((*bucket, *names))) is None:
                values: Any = (*bucket, *dimensions_of(attempt), *names)
                row = self[*bucket, *names] = LineRow(*values)
            row.thousandths += sign * thousandths(line.quantity)
            row.lines += sign
            if line.price is not None and attempt.cost_micros is not None:
                row.priced += sign
                row.cost_exact += sign * math.floor(line.exact)

    def save(self) -> None:
        _LINES.add(list(self.values()), ("thousandths", "lines", "priced", "cost_exact"))


def read_line_totals(totals: QuerySet[LineTotal]) -> list[LineRow]:
    return [
        LineRow(*row) for row in totals.exclude(lines=0).values_list(*LineRow.__struct_fields__)
    ]
