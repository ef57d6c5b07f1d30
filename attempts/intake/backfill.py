"""Past calls and requests, each priced by its own time. Repeating them adds nothing."""

from collections.abc import Sequence
from datetime import datetime

from attempts.hosting.requests import Settlement
from attempts.hosting.settling import Settle, settle
from attempts.ledger.callers import endpoints_by_provider
from attempts.ledger.models import LegacyDay
from attempts.ledger.shapes import RecordItem, completion_of
from attempts.ledger.steps import Record
from attempts.ledger.tracking import move_tracking_back
from attempts.ledger.transaction import commit
from attempts.values.rows import AttemptRow, Caller
from costledger import clock, wire
from costledger.errors import Invalid, Refusal


class PastAttempt(RecordItem, kw_only=True):
    started_at: str
    key: wire.Name | None = None


class PastRequest(Settlement, kw_only=True):
    at: str
    key: wire.Name | None = None


class Backfill:
    def __init__(self, guild_id: str) -> None:
        self._guild_id = guild_id
        self._endpoints = endpoints_by_provider()
        self._legacy_days = set(LegacyDay.objects.of(guild_id).values_list("day", flat=True))
        self._now, self._window_start = clock.now(), clock.window_start()
        self._earliest: datetime | None = None

    def step(self, item: PastAttempt | PastRequest) -> Record | Settle:
        caller = Caller(self._guild_id, item.key or "", is_admin=True)
        if isinstance(item, PastRequest):
            return Settle(caller, item, self._past_time(item.at, "at"))
        return Record(
            caller=caller,
            item=item,
            endpoint=self._endpoints[item.provider],
            completion=completion_of(item),
            started_at=self._past_time(item.started_at, "startedAt"),
        )

    def _past_time(self, text: str, field: str) -> datetime:
        moment = clock.parse_time(text, field)
        day = moment.date()
        if moment > self._now:
            raise Invalid(f"{field} {text} is in the future.")
        if day < self._window_start:
            raise Invalid(f"{field} {text} is before the {clock.WINDOW_DAYS}-day window.")
        if day in self._legacy_days:
            raise Invalid(f"{day} is held as legacy totals, which already count its calls.")
        return moment

    def commit(self, steps: Sequence[Record | Settle]) -> list[Refusal | None]:
        """Each step's refusal, if any. Attempts go first, as the requests may need them."""
        recorded = commit([step for step in steps if isinstance(step, Record)])
        starts = [result.started_at for result in recorded if isinstance(result, AttemptRow)]
        if starts and (self._earliest is None or min(starts) < self._earliest):
            self._earliest = min(starts)
            move_tracking_back(self._guild_id, self._earliest)
        records, requests = (
            iter(recorded),
            iter(settle([s for s in steps if isinstance(s, Settle)])),
        )
        results = (next(records) if isinstance(step, Record) else next(requests) for step in steps)
        return [result if isinstance(result, Refusal) else None for result in results]
