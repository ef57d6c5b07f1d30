from uuid import UUID

from attempts.dispatch.dispatcher import AlreadyDispatched
from attempts.ledger.steps import OUR_CLAIM, Finalize, Reserve
from attempts.ledger.writer import writer
from attempts.values.completion import Completion
from attempts.values.reservation import Reservation
from attempts.values.rows import AttemptRow, Caller
from costledger.errors import AccountingUnavailable


class LedgerJournal:
    """The dispatcher's journal when the database is the record."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller

    async def begin(self, reservation: Reservation, endpoint: str, claim: str) -> AttemptRow:
        claim = OUR_CLAIM + claim
        step = Reserve(caller=self.caller, item=reservation, endpoint=endpoint, claim=claim)
        attempt = await writer.apply(step)
        if not attempt.is_claimed_by(claim):
            raise AlreadyDispatched
        return attempt

    async def finalize(self, attempt_id: UUID, completion: Completion) -> AttemptRow:
        try:
            return await writer.apply(
                Finalize(self.caller, attempt_id, completion, by_dispatcher=True)
            )
        except AccountingUnavailable:
            raise AccountingUnavailable(sent=True) from None
