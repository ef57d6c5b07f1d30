"""Past calls, priced by their own start. Repeating a file adds nothing."""

from collections.abc import Sequence
from datetime import datetime

from attempts.ledger.book import Result, commit
from attempts.ledger.callers import endpoints_by_provider
from attempts.ledger.entries import Caller, Entry
from attempts.ledger.models import LegacyDay
from attempts.ledger.shapes import RecordItem, completion_of
from attempts.ledger.steps import Record
from attempts.ledger.tracking import move_tracking_back
from costledger import clock, wire
from costledger.errors import Invalid


class PastAttempt(RecordItem, kw_only=True):
    started_at: str
    key: wire.Name | None = None


def past_time(text: str, field: str, now: datetime, window_start: datetime) -> datetime:
    moment = clock.parse_time(text, field)
    if moment > now:
        raise Invalid(f"{field} {text} is in the future.")
    if moment < window_start:
        raise Invalid(f"{field} {text} is before the {clock.WINDOW_DAYS}-day window.")
    return moment


class Backfill:
    def __init__(self, guild_id: str) -> None:
        self._guild_id = guild_id
        self._endpoints = endpoints_by_provider()
        self._legacy_days = set(LegacyDay.objects.of(guild_id).values_list("day", flat=True))
        self._window = (clock.now(), clock.midnight(clock.window_start()))
        self._earliest: datetime | None = None

    def step(self, item: PastAttempt) -> Record:
        started_at = past_time(item.started_at, "startedAt", *self._window)
        if started_at.date() in self._legacy_days:
            raise Invalid(f"{started_at.date()} is held as legacy totals, which count this call.")
        return Record(
            caller=Caller(self._guild_id, item.key or ""),
            item=item,
            endpoint=self._endpoints[item.provider],
            completion=completion_of(item),
            started_at=started_at,
        )

    def commit(self, steps: Sequence[Record]) -> list[Result]:
        results = commit(steps)
        starts = [result.started_at for result in results if isinstance(result, Entry)]
        if starts and (self._earliest is None or min(starts) < self._earliest):
            self._earliest = min(starts)
            move_tracking_back(self._guild_id, self._earliest)
        return results
