"""What a settled request holds, worked out from its attempts."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self
from uuid import UUID

import msgspec

from attempts.values.completion import NEVER_CONNECTED
from attempts.values.reservation import STUDENT_ROLES
from attempts.values.rows import AttemptRow
from costledger import clock, wire
from costledger.wire import Body, Label
from pricing.models import Rate
from pricing.money import micros_text
from pricing.usage import Usage

MIN_AUDIT_PROBABILITY = Decimal("0.000001")
Probability = Annotated[
    str, wire.matching(r"0(\.[0-9]{1,20})?|1(\.0{1,20})?", "a decimal string from 0 to 1")
]


class Settlement(Body, kw_only=True):
    correlation_id: UUID
    served_by: Literal["student", "teacher"]
    task: Label | None = None
    audit_probability: Probability | None = None


class Request(msgspec.Struct, gc=False):
    guild_id: str
    correlation_id: UUID
    day: date
    settled_at: datetime
    key: str
    task: str
    served_by: str
    audit_probability: str
    audited: bool
    partial: bool
    currency: str
    student_micros: int
    teacher_micros: int
    baseline_micros: int | None
    formula_micros: int | None
    deducted_micros: int
    calls: list[dict[str, Any]]


def _first_success(calls: Sequence[AttemptRow]) -> AttemptRow | None:
    return next((call for call in calls if call.outcome == "success"), None)


def _formula(answer: AttemptRow | None, teacher: Rate | None, reasoning_tokens: int) -> int | None:
    """What the teacher would have charged for the student's answer."""
    if answer is None or teacher is None or answer.output_tokens is None:
        return None
    usage = Usage(answer.input_tokens, answer.output_tokens + reasoning_tokens)
    charge = teacher.tariff.charge(teacher.tariff.with_request_fee(usage), answer.started_at)
    return None if charge.gaps else charge.cost_micros


def settle(
    item: Settlement,
    key: str,
    at: datetime,
    calls: Sequence[AttemptRow],
    currency: str,
    teacher_rate: Rate | None,
    reasoning_tokens: int,
) -> Request:
    """`calls` are the request's attempts that have a role, in the order in which they began."""

    def cost(call: AttemptRow) -> int | None:
        return call.cost_micros if call.currency == currency else None

    def is_known(call: AttemptRow) -> bool:
        reached_nobody = not call.is_pending and (not call.claim or call.error == NEVER_CONNECTED)
        return reached_nobody or (call.covered and call.currency == currency)

    student = [call for call in calls if call.role in STUDENT_ROLES]
    teacher = [call for call in calls if call.role not in STUDENT_ROLES]
    if teacher_rate and teacher_rate.currency != currency:
        teacher_rate = None
    formula = _formula(_first_success(student), teacher_rate, reasoning_tokens)
    real = _first_success([call for call in teacher if call.role != "arbitration"])
    baseline = cost(real) if real else formula
    by_student = item.served_by == "student"
    sampled = Decimal(item.audit_probability or 1) >= MIN_AUDIT_PROBABILITY
    audit = _first_success([call for call in teacher if call.role == "audit"])
    return Request(
        guild_id=calls[0].guild_id,
        correlation_id=item.correlation_id,
        day=at.date(),
        settled_at=at,
        key=key,
        task=item.task or "",
        served_by=item.served_by,
        audit_probability=item.audit_probability or "",
        audited=by_student and sampled and audit is not None,
        partial=not all(map(is_known, calls)) or (formula if by_student else real) is None,
        currency=currency,
        student_micros=sum(cost(call) or 0 for call in student),
        teacher_micros=sum(cost(call) or 0 for call in teacher),
        baseline_micros=baseline,
        formula_micros=formula,
        deducted_micros=0,
        calls=[
            {
                "id": str(call.uuid),
                "role": call.role,
                "model": call.model,
                "outcome": call.outcome,
                "inputTokens": call.input_tokens,
                "outputTokens": call.output_tokens,
                "costMicros": micros_text(cost(call)),
            }
            for call in calls
        ],
    )


class RequestFacts(Body, kw_only=True, gc=False):
    """A request's metadata. Receipts hash exactly this, so its fields must never change."""

    correlation_id: UUID
    settled_at: str
    key: str
    task: str
    served_by: str
    audit_probability: str | None
    audited: bool
    partial: bool
    currency: str
    student_micros: str
    teacher_micros: str
    cost_micros: str
    baseline_micros: str | None
    formula_micros: str | None
    deducted_micros: str

    @classmethod
    def of(cls, request: Request, **extra: Any) -> Self:
        return cls(
            correlation_id=request.correlation_id,
            settled_at=clock.format_time(request.settled_at),
            key=request.key,
            task=request.task,
            served_by=request.served_by,
            audit_probability=request.audit_probability or None,
            audited=request.audited,
            partial=request.partial,
            currency=request.currency,
            student_micros=str(request.student_micros),
            teacher_micros=str(request.teacher_micros),
            cost_micros=str(request.student_micros + request.teacher_micros),
            baseline_micros=micros_text(request.baseline_micros),
            formula_micros=micros_text(request.formula_micros),
            deducted_micros=str(request.deducted_micros),
            **extra,
        )


class RequestJson(RequestFacts, kw_only=True, gc=False):
    savings_micros: str | None
    calls: list[dict[str, Any]]


def present(request: Request) -> RequestJson:
    baseline, cost = request.baseline_micros, request.student_micros + request.teacher_micros
    savings = None if baseline is None else str(baseline - cost)
    return RequestJson.of(request, savings_micros=savings, calls=request.calls)
