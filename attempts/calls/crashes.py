"""Shrinks the holds of calls whose process died. Its last heartbeat shows how long they can have run."""

import logging
import os
import threading
import time
from datetime import datetime, timedelta
from functools import cache
from uuid import UUID

from django.conf import settings
from django.core.cache import cache as shared_cache

from attempts.ledger.models import Total
from attempts.ledger.queries import overdue_attempts, scan
from attempts.ledger.steps import OUR_CLAIM, ShrinkHold
from attempts.ledger.transaction import commit
from attempts.values.holds import hold_until
from attempts.values.rows import AttemptRow, Caller
from costledger import clock

logger = logging.getLogger(__name__)

BEAT_SECONDS = 2
BEAT_KEPT_SECONDS = 7 * 24 * 3600

_running: set[UUID] = set()
_has_calls = threading.Event()


@cache
def this_process() -> str:
    """Stands in the claim of each call that it sends."""
    return f"{OUR_CLAIM}{os.urandom(6).hex()}:"


def began(attempt_id: UUID) -> None:
    """The process beats only while it has calls whose holds could shrink."""
    _running.add(attempt_id)
    if not _has_calls.is_set():
        _has_calls.set()
        _start()


def ended(attempt_id: UUID) -> None:
    _running.discard(attempt_id)


@cache
def _start() -> None:
    def beat() -> None:
        while _has_calls.wait():
            try:
                shared_cache.set(this_process(), clock.now(), BEAT_KEPT_SECONDS)
            except Exception as error:  # Whatever the cache's fault, the next may be stored.
                logger.debug("A heartbeat was lost: %r", error)
            time.sleep(BEAT_SECONDS)
            _has_calls.clear()
            if _running:
                _has_calls.set()

    threading.Thread(target=beat, name="heartbeat", daemon=True).start()


os.register_at_fork(after_in_child=this_process.cache_clear)
os.register_at_fork(after_in_child=_start.cache_clear)


def shrink_overdue_holds() -> None:
    month_start = clock.today().replace(day=1)
    holding = Total.across_guilds.filter(day__gte=month_start, outcome="dispatching").exclude(
        hold_micros=0
    )
    last_beat = cache(shared_cache.get)
    for guild_id in set(holding.values_list("guild_id", flat=True)):
        overdue = overdue_attempts(guild_id, clock.midnight(month_start))
        for attempt in scan(overdue.exclude(hold_fixed_micros=None).exclude(hold_micros=0)):
            stopped_at = _stopped_by(attempt, last_beat(f"{attempt.claim.rpartition(':')[0]}:"))
            if hold_until(attempt, stopped_at) < attempt.hold_micros:
                commit(
                    [
                        ShrinkHold(
                            Caller(guild_id, attempt.key, attempt.operator_paid),
                            attempt.uuid,
                            stopped_at,
                        )
                    ]
                )


def _stopped_by(attempt: AttemptRow, last_beat: datetime | None) -> datetime:
    deadline = attempt.started_at + timedelta(seconds=settings.CALL_DEADLINE_SECONDS)
    if last_beat is None:
        return deadline
    missed_at = last_beat + timedelta(seconds=BEAT_SECONDS)
    # A process that went on to begin this call had lost its heartbeats, and not its life.
    return min(missed_at, deadline) if missed_at > attempt.started_at else deadline
