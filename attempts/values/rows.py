"""An attempt's row as a plain value, and the ways in which it changes."""

import hashlib
from datetime import date, datetime
from functools import lru_cache
from operator import attrgetter
from typing import Any
from uuid import UUID

import msgspec
from msgspec.structs import replace

from attempts.values.completion import PENDING, Completion, Part
from attempts.values.costs import Cost
from attempts.values.holds import hold_until, remaining_hold
from attempts.values.reservation import Reservation
from pricing.units import COMMON
from pricing.usage import Quantity, Usage

RETENTION_DAYS = 100


class Caller(msgspec.Struct, frozen=True):
    """On whose behalf a step is taken."""

    guild_id: str
    key: str = ""
    operator_paid: bool = False
    is_admin: bool = False

    def owns(self, attempt: "AttemptRow") -> bool:
        if attempt.operator_paid:
            return self.operator_paid and self.key == attempt.key
        return self.is_admin or self.key == attempt.key


class Dimensions(msgspec.Struct, gc=False):
    guild_id: str
    day: date
    bucket: UUID
    key: str
    operator_paid: bool
    provider: str
    model: str
    served_model: str
    purpose: str
    verification: bool
    analysis_kind: str
    task: str
    role: str
    scan_id: UUID | None
    outcome: str
    settled: bool
    currency: str


DIMENSIONS = tuple(
    name for name in Dimensions.__struct_fields__ if name not in ("guild_id", "day", "bucket")
)
dimensions_of = attrgetter(*DIMENSIONS)


@lru_cache(maxsize=8192)
def bucket_of(dimensions: tuple[Any, ...]) -> UUID:
    """A digest of the named values that are not empty, so a new dimension moves no bucket.

    It is only an id. A stored attempt is counted under the bucket that its row names, whatever
    this would give today.
    """
    named = {name: value for name, value in zip(DIMENSIONS, dimensions, strict=True) if value}
    text = msgspec.json.encode(named, order="sorted")
    return UUID(bytes=hashlib.blake2b(text, digest_size=16).digest())


class AttemptRow(Dimensions, gc=False):
    uuid: UUID
    correlation_id: UUID
    mode: str
    retry: int
    rule_ids: list[str]
    endpoint: str
    max_input_tokens: int | None
    max_output_tokens: int | None
    started_at: datetime
    training: bool = False
    rate_id: int | None = None
    pricing_revision: int | None = None
    house_rate: bool = False
    list_discount: int | None = None  # In hundredths of a percent. None unless at a list price.
    claim: str = ""
    completed_at: datetime | None = None
    error: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    long_cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    units: dict[str, Quantity] | None = None  # The quantities that have no column.
    details: dict[str, Any] | None = None  # What else its completion said, if anything.
    billed_beyond_usage: bool = False
    cost_exact: int | None = None
    cost_micros: int | None = None
    covered: bool = False
    hold_micros: int = 0
    added_cap: int | None = None  # On each choice's output, so that the call fits a budget.
    # What its hold is made of, if the hold can shrink with the time that the call ran.
    hold_fixed_micros: int | None = None
    hold_per_token: int | None = None  # Of output, in millionths of a micro.

    @property
    def is_pending(self) -> bool:
        return self.outcome in PENDING

    @property
    def is_awaited(self) -> bool:
        """The provider has taken on work that ends later, and we ask it for the result."""
        return self.is_pending and self.details is not None

    def is_claimed_by(self, claim: str) -> bool:
        return self.outcome == "dispatching" and self.claim == claim

    @property
    def usage_is_known(self) -> bool:
        return not (self.input_tokens is None and self.units is None and self.cost_micros is None)

    @property
    def usage(self) -> Usage:
        """Of all its parts together."""
        details = self.details or {}
        conditions = details.get("serviceTier", ""), details.get("region", "")
        return Usage(*_common_counts(self), self.units or {}, *conditions)  # type: ignore[call-arg]

    @property
    def completion(self) -> Completion:
        outcome: Any = self.outcome
        plain = Completion(
            outcome,
            self.error,
            self.usage,
            self.served_model,
            billed_beyond_usage=self.billed_beyond_usage,
        )
        if self.details is None:
            return plain
        more = msgspec.convert(self.details, _Details)
        return replace(
            plain,
            usage=more.own_usage or plain.usage,
            gaps=more.gaps,
            parts=more.parts,
            waived=more.waived,
            stated_usd=more.stated_usd,
        )


class _Details(msgspec.Struct, rename="camel", omit_defaults=True):
    service_tier: str = ""
    region: str = ""
    gaps: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    own_usage: Usage | None = None  # The columns hold its sum with that of `parts`.
    waived: bool = False
    stated_usd: str | None = None

    @classmethod
    def of(cls, ending: Completion) -> "_Details":
        return cls(
            ending.usage.service_tier,
            ending.usage.region,
            ending.gaps,
            ending.parts,
            ending.usage if ending.parts else None,
            ending.waived,
            ending.stated_usd,
        )


# What can change once an attempt is stored. The model that answers may bring another rate.
CHANGING_COLUMNS = (
    *("bucket", "outcome", "settled", "claim", "completed_at", "error", "served_model"),
    *("rate_id", "pricing_revision", "house_rate", "list_discount", "currency"),
    *COMMON.values(),
    *("units", "details", "cost_exact", "cost_micros", "covered", "hold_micros"),
)
_common_counts = attrgetter(*COMMON.values())
_NO_BUCKET = UUID(int=0)
# What must be equal for a second reservation of one id to be a replay.
content_of = attrgetter(
    *("key", "provider", "model", "purpose", "verification", "analysis_kind", "task", "role"),
    *("scan_id", "correlation_id", "mode", "retry", "rule_ids"),
    *("max_input_tokens", "max_output_tokens"),
)


def reserved(caller: Caller, item: Reservation, endpoint: str, started_at: datetime) -> AttemptRow:
    return AttemptRow(
        guild_id=caller.guild_id,
        day=started_at.date(),
        bucket=_NO_BUCKET,
        key=caller.key,
        operator_paid=caller.operator_paid,
        provider=item.provider or "",
        model=item.model,
        served_model="",
        purpose=item.purpose or "general",
        verification=item.verification,
        analysis_kind=item.analysis_kind or "",
        task=item.task or "",
        role=item.role or "",
        scan_id=item.scan_id,
        outcome="reserved",
        settled=False,
        currency="",
        uuid=item.id,
        correlation_id=item.correlation_id or item.id,
        mode=item.mode or "",
        retry=item.retry,
        rule_ids=item.rule_ids,
        endpoint=endpoint,
        max_input_tokens=item.max_input_tokens,
        max_output_tokens=item.max_output_tokens,
        started_at=started_at,
    )


def dispatched(attempt: AttemptRow, claim: str) -> AttemptRow:
    return replace(attempt, outcome="dispatching", claim=claim)


def awaited(attempt: AttemptRow) -> AttemptRow:
    return replace(attempt, details={"awaited": True})


def completed(attempt: AttemptRow, completion: Completion, cost: Cost, at: datetime) -> AttemptRow:
    usage = completion.total_usage
    ended = replace(
        attempt,
        outcome=completion.outcome,
        completed_at=at,
        error=completion.error,
        served_model=completion.served_model,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        long_cache_write_tokens=usage.long_cache_write_tokens,
        reasoning_tokens=usage.reasoning_tokens,
        units=usage.others or None,
        details=msgspec.to_builtins(_Details.of(completion)) or None,
        cost_exact=cost.exact,
        cost_micros=cost.micros,
        covered=cost.covered,
    )
    if ended.hold_micros:
        seen = max(completion.output_seen, usage.output_tokens or 0)
        ended.hold_micros = hold_until(ended, at, seen)
        ended.hold_micros = remaining_hold(ended, completion)
    return ended
