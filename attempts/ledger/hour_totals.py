"""Running totals by the hour. Only an attempt that has ended is counted, so starting one is free."""

from datetime import date
from typing import Any
from uuid import UUID

from attempts.ledger.models import HourTotal
from attempts.values.rows import AttemptRow, Dimensions, dimensions_of
from costledger.db.bulk import BulkTable


class HourRow(Dimensions, gc=False):
    hour: int
    attempts: int = 0
    covered: int = 0
    usage_known: int = 0
    costed: int = 0
    input_known: int = 0
    output_known: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_micros: int = 0


HOUR_MEASURES = HourRow.__struct_fields__[len(Dimensions.__struct_fields__) + 1 :]
HOURS = BulkTable(HourTotal, HourRow, key=("guild_id", "day", "bucket", "hour"))


class HourTotals(dict[tuple[str, date, UUID, int], HourRow]):
    def count(self, attempt: AttemptRow, sign: int) -> None:
        key = (attempt.guild_id, attempt.day, attempt.bucket, attempt.started_at.hour)
        if (row := self.get(key)) is None:
            values: Any = (*key[:3], *dimensions_of(attempt), key[3])
            row = self[key] = HourRow(*values)
        row.attempts += sign
        row.usage_known += sign * attempt.usage_is_known
        if attempt.input_tokens is not None:
            row.input_known += sign
            row.input_tokens += sign * attempt.input_tokens
        if attempt.output_tokens is not None:
            row.output_known += sign
            row.output_tokens += sign * attempt.output_tokens
        if attempt.cost_micros is not None:
            row.costed += sign
            row.covered += sign * attempt.covered
            row.cost_micros += sign * attempt.cost_micros

    def save(self) -> None:
        HOURS.add(list(self.values()), HOUR_MEASURES)
