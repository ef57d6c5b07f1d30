"""The ledger's operations. `transaction.commit` takes any list of them.

reserved --> dispatching --> success | failure | uncertain
reserved --> failure (cancelled, never sent)
dispatching --> failure (our own call, which we did not send after all)
dispatching --> dispatching (the provider goes on with the work, and is asked later)
"""

from datetime import datetime
from uuid import UUID

import msgspec
from msgspec.structs import replace

from attempts.ledger.costing import Costing, with_rate
from attempts.ledger.stored import AwaitedWork, objects_left_by
from attempts.ledger.transaction import LedgerTransaction
from attempts.limits.deadline import call_deadline_before
from attempts.limits.models import Scan
from attempts.limits.worst_case import WorstCase
from attempts.values import rows
from attempts.values.completion import CLIENT_LEFT, WITHDRAWN, Completion
from attempts.values.holds import hold_until
from attempts.values.reservation import Reservation
from attempts.values.rows import AttemptRow, Caller
from costledger.errors import Conflict, Forbidden, NotFound
from guilds.changes import audit
from pricing.usage import UNKNOWN_USAGE

RECORDED_CLAIM = "recorded"
OUR_CLAIM = "costledger:"  # Starts the claim of each call that we send ourselves.


class _Opening(msgspec.Struct, kw_only=True):
    caller: Caller
    item: Reservation
    endpoint: str = ""

    @property
    def id(self) -> UUID:
        return self.item.id

    def _open(self, ledger: LedgerTransaction, started_at: datetime) -> tuple[AttemptRow, bool]:
        """The stored attempt if this is a replay, or else a new one with its price."""
        account = ledger.account(self.caller)
        attempt = rows.reserved(self.caller, self.item, self.endpoint, started_at)
        if stored := ledger.find(self.caller, self.id):
            if rows.content_of(stored) != rows.content_of(attempt):
                raise _id_taken()
            return ledger.get(self.caller, self.id), False
        if attempt.scan_id and attempt.scan_id not in account.scans:
            raise NotFound("This guild has no such scan.", "scan_not_found")
        rate = account.prices.rate_for(
            attempt.model, attempt.provider, started_at, operator_paid=attempt.operator_paid
        )
        if rate:
            attempt = with_rate(attempt, rate)
        attempt.training = account.rules_for(attempt.key, attempt.operator_paid).training
        return attempt, True


def _id_taken() -> Conflict:
    return Conflict("attempt_conflict", "This id was already used for a different attempt.")


def _check_may_end(ledger: LedgerTransaction, caller: Caller, attempt: AttemptRow) -> None:
    """Otherwise a client could end its gateway call first, with no usage, and pay nothing."""
    if attempt.claim.startswith(OUR_CLAIM) and not (
        caller.is_admin and attempt.started_at < call_deadline_before(ledger.now)
    ):
        raise Conflict(
            "attempt_in_flight",
            "costledger sent this call, and records its end. Past the call deadline, an admin may.",
        )


class Reserve(_Opening, kw_only=True):
    """Take a unit of quota and a hold. With a `claim`, dispatch in the same commit."""

    claim: str = ""

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        attempt, is_new = self._open(ledger, ledger.now)
        if not is_new:
            return (
                Dispatch(self.caller, self.id, self.claim).apply(ledger) if self.claim else attempt
            )
        account = ledger.account(self.caller)
        if not account.active:
            raise Forbidden("This guild is inactive, and can start no calls.", "guild_inactive")
        if attempt.scan_id:
            scan = account.scans[attempt.scan_id]
            if scan.state != Scan.State.OPEN:
                raise Forbidden(f"This scan is {scan.state}.", f"scan_{scan.state}")
            ledger.admission.admit_to_scan(scan)
        rules = account.rules_for(attempt.key, attempt.operator_paid)
        worst_case = WorstCase(attempt, self.item, account.prices)
        ledger.admission.admit(attempt, rules, worst_case)
        return ledger.put(None, rows.dispatched(attempt, self.claim) if self.claim else attempt)


class Dispatch(msgspec.Struct):
    """Store the first claim. Only its owner may send."""

    caller: Caller
    id: UUID
    claim: str

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        attempt = ledger.get(self.caller, self.id)
        if attempt.outcome != "reserved":
            return attempt
        return ledger.put(attempt, rows.dispatched(attempt, self.claim))


class Finalize(msgspec.Struct):
    """The first terminal result stands."""

    caller: Caller
    id: UUID
    completion: Completion
    by_dispatcher: bool = False

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        attempt = ledger.get(self.caller, self.id)
        if not attempt.is_pending:
            return attempt
        if not self.by_dispatcher:
            _check_may_end(ledger, self.caller, attempt)
        cancelled = self.completion.outcome == "failure" and self.completion.usage == UNKNOWN_USAGE
        if attempt.outcome == "reserved" and not cancelled:
            raise Conflict(
                "attempt_not_dispatched",
                "An attempt that was never dispatched can only end as a failure with no usage.",
            )
        if self.completion.made or self.completion.continuable_id:
            ledger.objects_made += objects_left_by(attempt, self.completion)
        if awaiting := self.completion.awaits:
            ledger.work_awaited.append(AwaitedWork.of(attempt, awaiting))
            return ledger.put(attempt, rows.awaited(attempt))
        costing = Costing.under(ledger.account(self.caller), attempt, saved_by=attempt.started_at)
        ended = costing.ended(self.completion, ledger.now)
        if self.by_dispatcher and ended.error in (CLIENT_LEFT, WITHDRAWN):
            ended.claim = ""
        return ledger.put(attempt, ended)


class Withdraw(msgspec.Struct):
    """End an attempt as never sent, if a commit that was thought to have failed did store it."""

    caller: Caller
    id: UUID
    claim: str

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        attempt = ledger.get(self.caller, self.id)
        if not attempt.is_claimed_by(self.claim):
            return attempt
        unsent = Completion("failure", WITHDRAWN)
        return Finalize(self.caller, self.id, unsent, by_dispatcher=True).apply(ledger)


class Record(_Opening, kw_only=True):
    """A call already made. No limit refuses it, and it counts toward them all."""

    completion: Completion
    started_at: datetime | None = None  # Backfill alone sets this, and raises no alerts.

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        at = self.started_at or ledger.now
        attempt, is_new = self._open(ledger, at)
        if self.started_at and attempt.started_at != self.started_at:
            raise _id_taken()
        if not attempt.is_pending:
            return attempt
        _check_may_end(ledger, self.caller, attempt)
        sent = attempt if attempt.claim else rows.dispatched(attempt, RECORDED_CLAIM)
        saved_by = None if is_new else attempt.started_at
        ended = Costing.under(ledger.account(self.caller), sent, saved_by).ended(
            self.completion, at
        )
        return ledger.put(None if is_new else attempt, ended, alert=self.started_at is None)


class ReleaseHold(msgspec.Struct):
    """Give a stuck hold back to the budget. The attempt's outcome does not change."""

    caller: Caller
    id: UUID
    actor: str

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        attempt = ledger.get(self.caller, self.id)
        if not attempt.hold_micros:
            return attempt
        details = {"attempt": str(attempt.uuid), "micros": str(attempt.hold_micros)}
        audit(attempt.guild_id, self.actor, "hold.released", **details)
        return ledger.put(attempt, replace(attempt, hold_micros=0))


class ShrinkHold(msgspec.Struct):
    """Of a call that will not report back, and that cannot have run past some moment."""

    caller: Caller
    id: UUID
    stopped_at: datetime

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        attempt = ledger.get(self.caller, self.id)
        if not attempt.is_pending or attempt.is_awaited:
            return attempt
        return ledger.put(
            attempt, replace(attempt, hold_micros=hold_until(attempt, self.stopped_at))
        )
