"""The ledger's operations. `transaction.commit` takes any list of them.

reserved --> dispatching --> success | failure | uncertain
reserved --> failure (cancelled, never sent)
"""

from datetime import datetime
from uuid import UUID

import msgspec
from msgspec.structs import replace

from attempts.ledger.accounts import Account
from attempts.ledger.transaction import LedgerTransaction
from attempts.limits.deadline import call_deadline_before
from attempts.limits.models import Scan
from attempts.values import rows
from attempts.values.completion import Completion
from attempts.values.reservation import Reservation
from attempts.values.rows import AttemptRow, Caller
from costledger.errors import Conflict, Forbidden, NotFound
from guilds.changes import audit
from pricing.tariff import UNKNOWN_USAGE, Tariff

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
        entry = rows.reserved(self.caller, self.item, self.endpoint, started_at)
        if stored := ledger.find(self.caller, self.id):
            if rows.content_of(stored) != rows.content_of(entry):
                raise _id_taken()
            return ledger.get(self.caller, self.id), False
        if entry.scan_id and entry.scan_id not in account.scans:
            raise NotFound("This guild has no such scan.", "scan_not_found")
        rate = account.prices.rate_for(
            entry.model, entry.provider, started_at, operator_paid=entry.operator_paid
        )
        if rate:
            entry.rate_id, entry.pricing_revision = rate.pk, rate.revision
            entry.currency, entry.house_rate = rate.currency, rate.is_house
        entry.training = account.rules_for(entry.key, entry.operator_paid).training
        return entry, True


def _id_taken() -> Conflict:
    return Conflict("attempt_conflict", "This id was already used for a different attempt.")


def _tariff(account: Account, entry: AttemptRow) -> Tariff | None:
    return None if entry.rate_id is None else account.prices.by_id(entry.rate_id).tariff


def _check_may_end(ledger: LedgerTransaction, caller: Caller, entry: AttemptRow) -> None:
    """Otherwise a client could end its gateway call first, with no usage, and pay nothing."""
    if entry.claim.startswith(OUR_CLAIM) and not (
        caller.is_admin and entry.started_at < call_deadline_before(ledger.now)
    ):
        raise Conflict(
            "attempt_in_flight",
            "costledger sent this call, and records its end. Past the call deadline, an admin may.",
        )


class Reserve(_Opening, kw_only=True):
    """Take a unit of quota and a hold. With a `claim`, dispatch in the same commit."""

    claim: str = ""

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        entry, is_new = self._open(ledger, ledger.now)
        if not is_new:
            return Dispatch(self.caller, self.id, self.claim).apply(ledger) if self.claim else entry
        account = ledger.account(self.caller)
        if not account.active:
            raise Forbidden("This guild is inactive, and can start no calls.", "guild_inactive")
        if entry.scan_id:
            scan = account.scans[entry.scan_id]
            if scan.state != Scan.State.OPEN:
                raise Forbidden(f"This scan is {scan.state}.", f"scan_{scan.state}")
            ledger.admission.admit_to_scan(scan)
        rules = account.rules_for(entry.key, entry.operator_paid)
        entry.hold_micros = ledger.admission.admit(entry, rules, _tariff(account, entry))
        return ledger.put(None, rows.dispatched(entry, self.claim) if self.claim else entry)


class Dispatch(msgspec.Struct):
    """Store the first claim. Only its owner may send."""

    caller: Caller
    id: UUID
    claim: str

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        entry = ledger.get(self.caller, self.id)
        if entry.outcome != "reserved":
            return entry
        return ledger.put(entry, rows.dispatched(entry, self.claim))


class Finalize(msgspec.Struct):
    """The first terminal result stands."""

    caller: Caller
    id: UUID
    completion: Completion
    by_dispatcher: bool = False

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        entry = ledger.get(self.caller, self.id)
        if not entry.is_pending:
            return entry
        if not self.by_dispatcher:
            _check_may_end(ledger, self.caller, entry)
        cancelled = self.completion.outcome == "failure" and self.completion.usage == UNKNOWN_USAGE
        if entry.outcome == "reserved" and not cancelled:
            raise Conflict(
                "attempt_not_dispatched",
                "An attempt that was never dispatched can only end as a failure with no usage.",
            )
        tariff = _tariff(ledger.account(self.caller), entry)
        return ledger.put(entry, rows.completed(entry, self.completion, tariff, ledger.now))


class Record(_Opening, kw_only=True):
    """A call already made. No limit refuses it, and it counts toward them all."""

    completion: Completion
    started_at: datetime | None = None  # Backfill alone sets this, and raises no alerts.

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        at = self.started_at or ledger.now
        entry, is_new = self._open(ledger, at)
        if self.started_at and entry.started_at != self.started_at:
            raise _id_taken()
        if not entry.is_pending:
            return entry
        _check_may_end(ledger, self.caller, entry)
        tariff = _tariff(ledger.account(self.caller), entry)
        sent = entry if entry.claim else rows.dispatched(entry, RECORDED_CLAIM)
        ended = rows.completed(sent, self.completion, tariff, at)
        return ledger.put(None if is_new else entry, ended, alert=self.started_at is None)


class ReleaseHold(msgspec.Struct):
    """Give a stuck hold back to the budget. The attempt's outcome does not change."""

    caller: Caller
    id: UUID
    actor: str

    def apply(self, ledger: LedgerTransaction) -> AttemptRow:
        entry = ledger.get(self.caller, self.id)
        if not entry.hold_micros:
            return entry
        details = {"attempt": str(entry.uuid), "micros": str(entry.hold_micros)}
        audit(entry.guild_id, self.actor, "hold.released", **details)
        return ledger.put(entry, replace(entry, hold_micros=0))
