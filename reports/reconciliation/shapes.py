"""A reconciliation as JSON. What was recorded is null where none of it is known."""

from datetime import date
from typing import Annotated

from msgspec import Meta

from costledger.wire import Body
from reports.reconciliation.gap import Cause

Partial = Annotated[bool, Meta(description="More may have been used than is recorded.")]


class TokenLine(Body):
    kind: str
    billed: str
    recorded: str | None

    @property
    def excess(self) -> int | None:
        return None if self.recorded is None else int(self.billed) - int(self.recorded)


class TokenTotal(TokenLine):
    difference: Annotated[str | None, Meta(description="Billed less recorded.")]
    partial: Partial


class GapLine(Body):
    cause: Cause
    meaning: str
    micros: str


class Gap(Body):
    """Billed less the known part of what was recorded. The lines add up to it exactly."""

    currency: str
    billed_micros: str
    recorded_micros: str | None
    gap_micros: str
    partial: Partial
    recorded_in_other_currencies: dict[str, str]
    lines: list[GapLine]


class Row(Body):
    day: date
    model: str
    attempts: int
    unknown_usage: Annotated[int, Meta(description="Attempts that lack any count, or all.")]
    pending: int
    tokens: list[TokenLine]
    gap: Gap | None

    @property
    def differing_tokens(self) -> list[TokenLine]:
        return [line for line in self.tokens if line.billed != line.recorded]

    @property
    def agrees(self) -> bool:
        if self.gap and self.gap.recorded_micros is None:
            return False
        causes = {line.cause for line in self.gap.lines} if self.gap else set()
        return not self.differing_tokens and causes <= {"rounding"}


class Reconciliation(Body):
    providers: list[str]
    days: list[date]
    gaps: list[Gap]
    tokens: list[TokenTotal]
    notes: list[str]
    rows: list[Row]
