import asyncio
from uuid import UUID

from attempts.calls import crashes, local_journal
from attempts.dispatch.dispatcher import AlreadyDispatched
from attempts.ledger import transaction
from attempts.ledger.backlog import Job
from attempts.ledger.steps import Finalize, Reserve, Withdraw
from attempts.ledger.writer import Commit, writer
from attempts.values.completion import Completion
from attempts.values.reservation import Reservation
from attempts.values.rows import AttemptRow, Caller
from costledger.errors import AccountingUnavailable
from costledger.runtime import pauses

# A result that is not committed by then is synced to a file as well.
KEEP_LOCALLY_AFTER_SECONDS = 0.5
# Long enough for a database to restart.
RESULT_WAIT_SECONDS = 15
# A 424 comes after the sync, unless the data folder has stalled too.
SYNC_WAIT_SECONDS = 5


class LedgerJournal:
    """The dispatcher's journal when the database is the record."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller

    async def begin(self, reservation: Reservation, endpoint: str, claim: str) -> AttemptRow:
        claim = crashes.this_process() + claim
        commit = Commit(
            Reserve(caller=self.caller, item=reservation, endpoint=endpoint, claim=claim)
        )
        attempt = await commit.result(transaction.WAIT_SECONDS)
        if attempt is None:
            if commit.abandon():
                withdrawal = Withdraw(self.caller, reservation.id, claim)
                writer.submit(Job((withdrawal,), insists=True))
            raise AccountingUnavailable
        if not attempt.is_claimed_by(claim):
            raise AlreadyDispatched
        if attempt.hold_per_token:
            crashes.began(attempt.uuid)
        if seconds := pauses.seconds_until_caught_up():  # The dispatcher asks next who has left.
            await asyncio.sleep(seconds)
        return attempt

    async def finalize(self, attempt_id: UUID, completion: Completion) -> AttemptRow:
        crashes.ended(attempt_id)
        step = Finalize(self.caller, attempt_id, completion, by_dispatcher=True)
        commit = Commit(step, insists=True)
        if attempt := await commit.result(KEEP_LOCALLY_AFTER_SECONDS):
            return attempt
        syncing = local_journal.keep(step, commit.is_done)
        if attempt := await commit.result(RESULT_WAIT_SECONDS):
            return attempt
        await asyncio.wait([asyncio.wrap_future(syncing)], timeout=SYNC_WAIT_SECONDS)
        raise AccountingUnavailable(sent=True)
