"""What a caller says of an attempt before it is made."""

from typing import Annotated, Literal
from uuid import UUID

import msgspec
from msgspec import Meta

from attempts.values.bounds import Bounds
from costledger.wire import Body, Count, Label, ModelName

Purpose = Literal["general", "moderation", "rule_test", "credential_validation"]
AnalysisKind = Literal["text", "image"]
Role = Literal["student", "shadow", "teacher", "escalation", "audit", "arbitration", "pinned"]
RuleIds = Annotated[list[Label], Meta(max_length=100)]
STUDENT_ROLES = ("student", "shadow")


class Reservation(Body, kw_only=True):
    id: UUID
    model: ModelName
    provider: Label | None = None
    correlation_id: UUID | None = None
    purpose: Purpose | None = None
    mode: Label | None = None
    retry: Annotated[int, Meta(ge=0, le=10_000)] = 0
    verification: bool = False
    rule_ids: RuleIds = []
    analysis_kind: AnalysisKind | None = None
    task: Label | None = None
    role: Role | None = None
    scan_id: UUID | None = None
    max_input_tokens: Count | None = None
    max_output_tokens: Count | None = None


class BoundedReservation(Reservation, kw_only=True):
    """Of a request that we have read ourselves."""

    bounds: Bounds = msgspec.field(default_factory=Bounds)
