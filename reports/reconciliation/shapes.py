"""A reconciliation as JSON."""

from datetime import date

from costledger.wire import Body
from reports.reconciliation.gap import Cause


class TokenLine(Body):
    kind: str
    billed: str
    recorded: str


class GapLine(Body):
    cause: Cause
    meaning: str
    micros: str


class Gap(Body):
    """Billed less recorded. The lines add up to it exactly."""

    currency: str
    billed_micros: str
    recorded_micros: str
    gap_micros: str
    lines: list[GapLine]


class Row(Body):
    day: date
    model: str
    attempts: int
    unknown_usage: int
    pending: int
    tokens: list[TokenLine]
    gap: Gap | None

    @property
    def differing_tokens(self) -> list[TokenLine]:
        return [line for line in self.tokens if line.billed != line.recorded]

    @property
    def agrees(self) -> bool:
        causes = {line.cause for line in self.gap.lines} if self.gap else set()
        return not self.differing_tokens and causes <= {"rounding"}


class Reconciliation(Body):
    providers: list[str]
    days: list[date]
    gaps: list[Gap]
    notes: list[str]
    rows: list[Row]
