"""Attempts as the API reads and writes them."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated, Any, Self
from uuid import UUID

from msgspec import Meta

from attempts.ledger.costing import CostSource, explained_cost, source_of
from attempts.values.completion import Completion, Ending
from attempts.values.costs import LineJson
from attempts.values.reservation import Reservation
from attempts.values.rows import AttemptRow
from attempts.values.status import EstimateStatus, status_of
from costledger import clock
from costledger.wire import Body, Label, ModelName
from pricing.money import micros_text
from pricing.rates.book import load_tariffs
from pricing.usage import UNKNOWN_USAGE, Quantity, UsageJson


class DispatchItem(Body):
    id: UUID
    claim: Label | None = None


class FinalizeItem(Body):
    id: UUID
    outcome: Ending
    error: Label | None = None
    usage: UsageJson | None = None
    served_model: ModelName | None = None


class RecordItem(Reservation, kw_only=True):
    outcome: Ending
    error: Label | None = None
    usage: UsageJson | None = None
    served_model: ModelName | None = None


def completion_of(item: FinalizeItem | RecordItem) -> Completion:
    usage = item.usage.usage() if item.usage else UNKNOWN_USAGE
    return Completion(item.outcome, item.error or "", usage, item.served_model or "")


def duration_ms(attempt: AttemptRow) -> int | None:
    """From its reservation to its result. One that is recorded afterwards ends as it starts."""
    if not (attempt.claim and attempt.completed_at) or attempt.completed_at == attempt.started_at:
        return None
    return (attempt.completed_at - attempt.started_at) // timedelta(milliseconds=1)


class AttemptJson(Body, gc=False):
    id: UUID
    correlation_id: UUID
    model: str
    served_model: str | None
    provider: str | None
    key: str | None
    purpose: str
    mode: str | None
    retry: int
    verification: bool
    rule_ids: list[str]
    analysis_kind: str | None
    task: str | None
    role: str | None
    scan_id: UUID | None
    operator_paid: bool
    training: bool
    max_input_tokens: int | None
    max_output_tokens: int | None
    output_cap: Annotated[int | None, Meta(description="Added by the gateway, to fit a budget.")]
    started_at: str
    completed_at: str | None
    duration_ms: Annotated[int | None, Meta(description="Null if it was recorded afterwards.")]
    outcome: str
    error: str | None
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    long_cache_write_tokens: int | None
    reasoning_tokens: int | None
    units: Annotated[dict[str, Quantity], Meta(description="Its usage in other units.")]
    service_tier: str | None
    region: str | None
    currency: str | None
    cost_micros: str | None
    cost_source: CostSource | None
    lines: list[LineJson]
    gaps: Annotated[list[str], Meta(description="Why it is not covered.")]
    hold_micros: str
    pricing_revision: int | None
    house_rate: bool
    covered: bool
    estimate_status: EstimateStatus

    @classmethod
    def of(cls, attempt: AttemptRow, **extra: Any) -> Self:
        cost, details = explained_cost(attempt), attempt.details or {}
        return cls(
            id=attempt.uuid,
            correlation_id=attempt.correlation_id,
            model=attempt.model,
            served_model=attempt.served_model or None,
            provider=attempt.provider or None,
            key=attempt.key or None,
            purpose=attempt.purpose,
            mode=attempt.mode or None,
            retry=attempt.retry,
            verification=attempt.verification,
            rule_ids=attempt.rule_ids,
            analysis_kind=attempt.analysis_kind or None,
            task=attempt.task or None,
            role=attempt.role or None,
            scan_id=attempt.scan_id,
            operator_paid=attempt.operator_paid,
            training=attempt.training,
            max_input_tokens=attempt.max_input_tokens,
            max_output_tokens=attempt.max_output_tokens,
            output_cap=attempt.added_cap,
            started_at=clock.format_time(attempt.started_at),
            completed_at=clock.format_time(attempt.completed_at) if attempt.completed_at else None,
            duration_ms=duration_ms(attempt),
            outcome=attempt.outcome,
            error=attempt.error or None,
            input_tokens=attempt.input_tokens,
            output_tokens=attempt.output_tokens,
            cache_read_tokens=attempt.cache_read_tokens,
            cache_write_tokens=attempt.cache_write_tokens,
            long_cache_write_tokens=attempt.long_cache_write_tokens,
            reasoning_tokens=attempt.reasoning_tokens,
            currency=attempt.currency or None,
            cost_micros=micros_text(attempt.cost_micros),
            units=attempt.units or {},
            service_tier=details.get("serviceTier"),
            region=details.get("region"),
            cost_source=source_of(attempt, cost),
            lines=[LineJson.of(line) for line in cost.lines],
            gaps=cost.gaps,
            hold_micros=str(attempt.hold_micros),
            pricing_revision=attempt.pricing_revision,
            house_rate=attempt.house_rate,
            covered=attempt.covered,
            estimate_status=status_of(attempt),
            **extra,
        )

    @classmethod
    def of_each(cls, attempts: Sequence[AttemptRow]) -> list[Self]:
        load_tariffs(attempt.rate_id for attempt in attempts)
        return [cls.of(attempt) for attempt in attempts]


class DispatchedAttempt(AttemptJson, gc=False):
    won: bool
