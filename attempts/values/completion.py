"""What callers tell the ledger about an attempt. Nothing here needs a database."""

from typing import Annotated, Literal
from uuid import UUID

import msgspec
from msgspec import Meta

from costledger.wire import Body, Count, Label, ModelName
from pricing.tariff import UNKNOWN_USAGE, Tariff, Usage

Purpose = Literal["general", "moderation", "rule_test", "credential_validation"]
AnalysisKind = Literal["text", "image"]
Role = Literal["student", "shadow", "teacher", "escalation", "audit", "arbitration", "pinned"]
Ending = Literal["success", "failure", "uncertain"]
RuleIds = Annotated[list[Label], Meta(max_length=100)]

STUDENT_ROLES = ("student", "shadow")
PENDING = ("reserved", "dispatching")
# The error of a call that provably reached nobody, and so cannot be billed.
NEVER_CONNECTED = "connect_failed"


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


class Completion(msgspec.Struct, frozen=True, rename="camel"):
    """How an attempt ended."""

    outcome: Ending
    error: str = ""
    usage: Usage = UNKNOWN_USAGE
    served_model: str = ""
    # The provider bills something that these counts leave out, or that no rate can express.
    billed_beyond_usage: bool = False


class Cost(msgspec.Struct, frozen=True):
    exact: int | None = None
    micros: int | None = None
    covered: bool = False


def cost_of(completion: Completion, tariff: Tariff | None, endpoint: str) -> Cost:
    """What the ledger, `verify` and offline runs all mean by an attempt's cost."""
    charge = tariff and tariff.charge(completion.usage, **output_rules(endpoint))
    if not charge:
        return Cost()
    covered = not charge.gaps and not completion.billed_beyond_usage
    return Cost(charge.exact, charge.cost_micros, covered)


def output_rules(endpoint: str) -> dict[str, bool]:
    return {"has_output": endpoint != "embeddings", "free_output": endpoint == "systemone"}
