"""Settles requests in a ledger transaction, and moves their hourly totals with them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import msgspec
from msgspec.structs import replace

from attempts.hosting import requests
from attempts.hosting.models import Deduction, RequestHour, SettledRequest
from attempts.hosting.requests import Request, Settlement
from attempts.hosting.settings import CostSettings, hosting_of, receipt_terms
from attempts.ledger.transaction import LedgerTransaction, durably
from attempts.limits.deadline import call_deadline_before
from attempts.values.reservation import STUDENT_ROLES
from attempts.values.rows import AttemptRow, Caller
from costledger import clock
from costledger.db.bulk import BulkTable
from costledger.errors import Conflict, NotFound, Refusal

MAX_CALLS = 200


class Hour(msgspec.Struct, gc=False):
    guild_id: str
    hour: datetime
    currency: str
    requests: int = 0
    student_served: int = 0
    reached_student: int = 0
    partial: int = 0
    baseline_known: int = 0
    avoided_known: int = 0
    baseline_micros: int = 0
    student_micros: int = 0
    teacher_micros: int = 0
    avoided_micros: int = 0
    student_input_tokens: int = 0
    student_output_tokens: int = 0

    def count(self, request: Request) -> None:
        student_calls = [call for call in request.calls if call["role"] in STUDENT_ROLES]
        self.requests += 1
        self.student_served += request.served_by == "student"
        self.reached_student += bool(student_calls)
        self.partial += request.partial
        self.student_micros += request.student_micros
        self.teacher_micros += request.teacher_micros
        self.student_input_tokens += sum(call["inputTokens"] or 0 for call in student_calls)
        self.student_output_tokens += sum(call["outputTokens"] or 0 for call in student_calls)
        if request.baseline_micros is not None:
            self.baseline_known += 1
            self.baseline_micros += request.baseline_micros
            if request.served_by == "student":
                self.avoided_known += 1
                self.avoided_micros += request.baseline_micros - request.teacher_micros


_HOUR_KEY = ("guild_id", "hour", "currency")
HOUR_MEASURES = tuple(name for name in Hour.__struct_fields__ if name not in _HOUR_KEY)
HOURS = BulkTable(RequestHour, Hour, key=_HOUR_KEY)
REQUESTS = BulkTable(SettledRequest, Request, key=("correlation_id", "guild_id"))


class Settle(NamedTuple):
    caller: Caller
    item: Settlement
    at: datetime | None = None  # Backfill alone sets this.


def settle(steps: Sequence[Settle]) -> list[Request | Refusal]:
    """All steps are for one guild. A refused one fails alone, and a replay adds nothing."""
    return durably(lambda: _Settling(steps).run()) if steps else []


class _Settling:
    def __init__(self, steps: Sequence[Settle]) -> None:
        self._steps, guild_id = steps, steps[0].caller.guild_id
        ids = {step.item.correlation_id for step in steps}
        self._ledger = LedgerTransaction({step.caller for step in steps}, correlation_id=ids)
        self._prices = self._ledger.account(steps[0].caller).prices
        self._hosting = hosting_of(guild_id)
        self._settings = msgspec.convert(self._hosting.settings, CostSettings)
        self._reasoning_tokens = receipt_terms(guild_id).reasoning_tokens
        stored = REQUESTS.select(correlation_id=ids)
        self._settled = {row.correlation_id: row for row in stored if row.guild_id == guild_id}
        self._attempts: dict[UUID, list[AttemptRow]] = defaultdict(list)
        for attempt in self._ledger.loaded:
            if attempt.guild_id == guild_id:
                self._attempts[attempt.correlation_id].append(attempt)
        self._deducted = self._deductions(guild_id)
        self._new: list[Request] = []

    def _deductions(self, guild_id: str) -> set[UUID]:
        attempts = (each for related in self._attempts.values() for each in related)
        # Deductions are made while a day is being closed, so today's attempts have none.
        older = [attempt.uuid for attempt in attempts if attempt.day < self._ledger.now.date()]
        found = Deduction.objects.of(guild_id).filter(attempt_id__in=older)
        return set(found.values_list("attempt_id", flat=True))

    def run(self) -> list[Request | Refusal]:
        results: list[Request | Refusal] = []
        for step in self._steps:
            try:
                results.append(self._settle(step))
            except Refusal as refusal:
                results.append(refusal)
        self._save()
        return results

    def _settle(self, step: Settle) -> Request:
        item, at = step.item, step.at or self._ledger.now
        if stored := self._settled.get(item.correlation_id):
            said = (step.caller.key, item.served_by, item.task or "", item.audit_probability or "")
            if said != (stored.key, stored.served_by, stored.task, stored.audit_probability):
                raise Conflict("request_conflict", "This request was already settled otherwise.")
            return stored
        if self._hosting.closed_through and at.date() <= self._hosting.closed_through:
            raise Conflict("day_sealed", f"The receipts through {at.date()} are sealed.")
        calls = self._calls_of(step)
        currency = self._settings.currency or next((c.currency for c in calls if c.currency), "")
        teacher_rate = self._prices.rate_for(
            self._settings.teacher_model or "",
            self._settings.teacher_provider or "",
            at,
            operator_paid=any(call.operator_paid for call in calls),
        )
        request = requests.settle(
            item, step.caller.key, at, calls, currency, teacher_rate, self._reasoning_tokens
        )
        # One that is still pending, or in another currency, stays unsettled: its cost is not here.
        for call in calls:
            if not call.is_pending and call.currency in (currency, ""):
                self._ledger.put(call, replace(call, settled=True), alert=False)
                request.deducted_micros += (call.cost_micros or 0) * (call.uuid in self._deducted)
        self._settled[item.correlation_id] = request
        self._new.append(request)
        return request

    def _calls_of(self, step: Settle) -> list[AttemptRow]:
        # In a backfill, an audit that came after the request may be stored already.
        attempts = [
            e
            for e in self._attempts[step.item.correlation_id]
            if not step.at or e.started_at <= step.at
        ]
        calls = [attempt for attempt in attempts if attempt.role]
        if not any(map(step.caller.owns, calls)):
            detail = "This key has no attempt with a role under this correlation id."
            raise NotFound(detail, "attempt_not_found")
        if len(calls) > MAX_CALLS:
            raise Conflict("too_many_calls", f"A request can hold {MAX_CALLS} calls at most.")
        deadline = call_deadline_before(self._ledger.now)
        if any(attempt.is_pending and attempt.started_at > deadline for attempt in attempts):
            raise Conflict("attempts_pending", "An attempt of this request has not ended yet.")
        return sorted(calls, key=lambda call: (call.started_at, call.retry, call.uuid))

    def _save(self) -> None:
        self._ledger.save()
        REQUESTS.insert(self._new)
        HOURS.add(hourly_totals(self._new), HOUR_MEASURES)
        if self._new and self._steps[0].at:
            self._hosting.backfilled_at = self._ledger.now
            self._hosting.save()


def hourly_totals(settled: Iterable[Request]) -> list[Hour]:
    hours: dict[tuple[str, datetime, str], Hour] = {}
    for request in settled:
        key = (request.guild_id, clock.hour_of(request.settled_at), request.currency)
        hours.setdefault(key, Hour(*key)).count(request)
    return list(hours.values())
