"""One transaction on the ledger: lock, read, apply each step in memory, write."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Protocol, Self, TypeVar
from uuid import UUID

from django.db import Error as DatabaseError
from django.db import connection

from attempts.ledger.accounts import Account, caps_of, open_accounts
from attempts.ledger.models import Attempt
from attempts.ledger.queries import count_pending, held_by_running
from attempts.ledger.stored import AwaitedWork, StoredObject, save_objects
from attempts.ledger.totals import TotalChanges
from attempts.limits.admission import Admission, Pending
from attempts.limits.caps import Cap
from attempts.limits.meters import CapMeters
from attempts.values.rows import (
    CHANGING_COLUMNS,
    RETENTION_DAYS,
    AttemptRow,
    Caller,
    bucket_of,
    dimensions_of,
)
from costledger import clock
from costledger.db import bulk
from costledger.errors import AccountingUnavailable, NotFound, Refusal
from guilds.changes import no_such_guild

logger = logging.getLogger(__name__)

ATTEMPTS = bulk.BulkTable(Attempt, AttemptRow, key=("uuid", "guild_id"))
RETRY_DELAYS_SECONDS = (0.02, 0.1, 0.4)
# Longer than a silent connection or a paused writer's lock can last.
WAIT_SECONDS = 10

_PENDING = Pending(count_pending, held_by_running)

T = TypeVar("T")
Result = AttemptRow | Refusal


class Step(Protocol):
    """Applying a step twice changes nothing more, so any commit can be retried."""

    @property
    def caller(self) -> Caller: ...

    @property
    def id(self) -> UUID: ...

    def apply(self, ledger: "LedgerTransaction") -> AttemptRow: ...


class LedgerTransaction:
    def __init__(
        self, callers: Collection[Caller], *, skip_locked: bool = False, **ids: Collection[UUID]
    ) -> None:
        """Lock the callers' guilds, and load the attempts with these ids, of whichever guild."""
        # Limits seldom change, so their meters are read in the same round trip as the lock.
        caps, guild_ids = list(caps_of(callers)), set[str]()
        # The house is locked only where the deployment has a cap, which is known for sure later.
        while not guild_ids >= (needed := _guilds_to_lock(callers, caps)):
            guild_ids |= needed
            expected = CapMeters(caps, clock.now())
            queries = (ATTEMPTS.query(**ids), *expected.queries())
            self._accounts, self._locked_by_others, (self.loaded, *rows) = open_accounts(
                guild_ids, *queries, skip_locked=skip_locked
            )
            caps = list(caps_of(callers, self._accounts))
        # Read under the locks, so that a guild's attempts never start before an earlier commit's.
        self.now = clock.now()
        self._oldest_day = self.now.date() - (RETENTION_DAYS - 1) * clock.DAY
        self._stored = {(attempt.guild_id, attempt.uuid): attempt for attempt in self.loaded}
        self._changed: dict[tuple[str, UUID], AttemptRow] = {}
        self._totals = TotalChanges()
        self.objects_made: list[StoredObject] = []
        self.work_awaited: list[AwaitedWork] = []
        meters = CapMeters(caps, self.now)
        stored = meters.read(rows if meters.keys == expected.keys else None)
        self.admission = Admission(meters.keys, stored, self.now, _PENDING)

    @classmethod
    def for_steps(cls, steps: Sequence[Step], *, skip_locked: bool = False) -> Self:
        callers = {step.caller for step in steps}
        return cls(callers, skip_locked=skip_locked, uuid={step.id for step in steps})

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    def holds_locks_for(self, caller: Caller) -> bool:
        return not self._locked_by_others or self._locked_by_others.isdisjoint(
            _guilds_to_lock([caller], caps_of([caller], self._accounts))
        )

    def account(self, caller: Caller) -> Account:
        try:
            return self._accounts[caller.guild_id]
        except KeyError:
            raise no_such_guild(caller.guild_id) from None

    def find(self, caller: Caller, attempt_id: UUID) -> AttemptRow | None:
        key = (caller.guild_id, attempt_id)
        return self._changed.get(key) or self._stored.get(key)

    def get(self, caller: Caller, attempt_id: UUID) -> AttemptRow:
        """An attempt past retention is gone, whether or not cleanup has reached it yet."""
        self.account(caller)
        attempt = self.find(caller, attempt_id)
        if attempt is None or not caller.owns(attempt) or attempt.day < self._oldest_day:
            raise NotFound("This key has no such attempt.", "attempt_not_found")
        return attempt

    def put(
        self, before: AttemptRow | None, after: AttemptRow, *, alert: bool = True
    ) -> AttemptRow:
        """The one way in which an attempt changes. Totals and meters move with it."""
        after.bucket = bucket_of(dimensions_of(after))
        if before is not None:
            self._totals.count(before, -1)
        self._totals.count(after, +1)
        rules = self._accounts[after.guild_id].rules_for(after.key, after.operator_paid)
        self.admission.count(before, after, rules, alert=alert)
        self._changed[after.guild_id, after.uuid] = after
        return after

    def run(self, step: Step) -> Result:
        try:
            return step.apply(self)
        except Refusal as refusal:
            return refusal.with_traceback(None)

    def save(self) -> None:
        changed = self._changed.items()
        ATTEMPTS.insert([attempt for key, attempt in changed if key not in self._stored])
        ATTEMPTS.update(
            [attempt for key, attempt in changed if key in self._stored], CHANGING_COLUMNS
        )
        self._totals.save()
        self.admission.save()
        if self.objects_made:
            save_objects(self.objects_made)
        if self.work_awaited:
            AwaitedWork.across_guilds.bulk_create(self.work_awaited, ignore_conflicts=True)


def _guilds_to_lock(callers: Iterable[Caller], caps: Iterable[Cap]) -> set[str]:
    return {caller.guild_id for caller in callers} | {cap.scope.guild_id for cap in caps}


def commit(steps: Sequence[Step]) -> list[Result]:
    """Apply the steps in order, in one durable transaction. A refused step fails alone."""

    def apply_all() -> list[Result]:
        ledger = LedgerTransaction.for_steps(steps)
        results = [ledger.run(step) for step in steps]
        ledger.save()
        return results

    return durably(apply_all) if steps else []


def durably(work: Callable[[], T]) -> T:
    """Commit work that is safe to repeat, trying again on a new connection if it fails."""
    delays, deadline = iter(RETRY_DELAYS_SECONDS), time.monotonic() + WAIT_SECONDS
    while True:
        try:
            with bulk.transaction():
                return work()
        except DatabaseError as error:
            logger.warning("A ledger commit failed: %s", repr(error)[:300])
            connection.close()
            if (delay := next(delays, None)) is None or time.monotonic() > deadline:
                raise AccountingUnavailable from None
            time.sleep(delay)
