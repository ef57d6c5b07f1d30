"""Takes due evaluations under a lease, runs them together, and records how each ended."""

import logging
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec
from django.conf import settings
from django.core.cache import cache
from django.db import Error as DatabaseError
from django.db import transaction
from django.db.models import QuerySet

from attempts.calls import background
from attempts.calls.destinations import DestinationCache
from attempts.dispatch.dispatcher import AlreadyDispatched, Call, Reply
from attempts.evaluations import queue, store
from attempts.evaluations.comparisons import ComeBackIn, EvaluationRequest, Failed, Progress, Run
from attempts.evaluations.models import Evaluation
from attempts.evaluations.queue import PAYLOAD_LIFETIME, Status
from attempts.protocols.jev import JEV
from costledger import clock
from costledger.db.transactions import in_thread
from costledger.errors import AccountingUnavailable, LimitReached, Refusal

logger = logging.getLogger(__name__)

BATCH_EVALUATIONS = 64
BATCH_BYTES = 32 * 2**20
MAX_LIMIT_WAIT_SECONDS = 60
PAUSED_SCAN_WAIT_SECONDS = 600  # Resuming the scan ends the wait sooner.
OUTAGE_WAIT_SECONDS = 5

_destinations = DestinationCache()


@dataclass(frozen=True)
class _Ending:
    status: str
    error: str = ""
    wait_seconds: float = 0


def run_due_evaluations() -> None:
    cache.delete(queue.WAKE_FLAG)
    lease = uuid.uuid4()
    taken, more_are_due = _take(lease)
    if more_are_due:
        queue.wake_a_worker()
    if not taken:
        return
    stored = store.get([name for row in taken for name in (row.payload_name, row.answers_name)])
    jobs = [_Job(row, lease, stored) for row in taken]
    running = {background.loop.submit(job.run()): job for job in jobs}
    renew_every = settings.EVALUATION_LEASE_SECONDS / 3
    renewed_at = time.monotonic()
    while running:
        done, _ = wait(running, timeout=renew_every / 2, return_when=FIRST_COMPLETED)
        _settle({running.pop(future): future.result() for future in done}, lease)
        if time.monotonic() > renewed_at + renew_every:
            renewed_at = time.monotonic()
            _leased([job.row for job in running.values()], lease).update(due_at=_lease_end())


def _lease_end() -> datetime:
    return clock.now() + timedelta(seconds=settings.EVALUATION_LEASE_SECONDS)


def _leased(rows: list[Evaluation], lease: uuid.UUID) -> QuerySet[Evaluation]:
    return Evaluation.across_guilds.filter(pk__in=[row.pk for row in rows], lease=lease)


def _take(lease: uuid.UUID) -> tuple[list[Evaluation], bool]:
    """Live work goes first. A row whose lease has run out belonged to a worker that died."""
    due = Evaluation.across_guilds.filter(due_at__lte=clock.now()).order_by("due_at")
    with transaction.atomic():
        found: list[Evaluation] = []
        for priority in Evaluation.Priority:
            rows = due.filter(priority=priority).select_for_update(skip_locked=True)
            found += rows[: BATCH_EVALUATIONS - len(found)]
        taken, size = [], 0
        for row in found:
            if size < BATCH_BYTES:
                taken.append(row)
                size += row.payload_bytes
        Evaluation.across_guilds.filter(pk__in=[row.pk for row in taken]).update(
            status=Status.RUNNING, lease=lease, due_at=_lease_end()
        )
    return taken, len(found) == BATCH_EVALUATIONS or len(taken) < len(found)


@contextmanager
def _still_ours(jobs: Iterable["_Job"]) -> Iterator[list["_Job"]]:
    """A worker that stalled past its lease must not overwrite its successor's work."""
    by_id = {job.row.pk: job for job in jobs}
    with transaction.atomic():
        rows = Evaluation.across_guilds.filter(pk__in=by_id).order_by("pk").select_for_update()
        yield [
            by_id[pk] for pk, lease in rows.values_list("pk", "lease") if lease == by_id[pk].lease
        ]


def _settle(endings: dict["_Job", _Ending], lease: uuid.UUID) -> None:
    """Answers are stored before the row says so, and payloads are deleted after it does."""
    groups: dict[_Ending, list[_Job]] = defaultdict(list)
    with _still_ours(endings) as ours:
        for job in ours:
            groups[endings[job]].append(job)
        for ending, jobs in groups.items():
            now, leased = clock.now(), _leased([job.row for job in jobs], lease)
            if ending.status == Status.QUEUED:
                _save_progress(jobs, PAYLOAD_LIFETIME.total_seconds())
                due_at = now + timedelta(seconds=ending.wait_seconds)
                leased.update(status=Status.QUEUED, lease=None, due_at=due_at)
            else:
                _save_progress(jobs, settings.ANSWER_LIFETIME_SECONDS)
                leased.update(
                    status=ending.status,
                    error=ending.error,
                    lease=None,
                    due_at=None,
                    finished_at=now,
                )
    store.delete([job.row.payload_name for job in ours if endings[job].status != Status.QUEUED])


def _save_progress(jobs: list["_Job"], lifetime_seconds: float) -> None:
    saved = {job.row.answers_name: msgspec.json.encode(job.progress) for job in jobs}
    store.put(saved, lifetime_seconds)


class _Job:
    def __init__(self, row: Evaluation, lease: uuid.UUID, stored: dict[str, bytes]) -> None:
        self.row, self.lease = row, lease
        self.progress = msgspec.json.decode(stored.get(row.answers_name, b"{}"), type=Progress)
        self._payload = stored.get(row.payload_name)

    async def run(self) -> _Ending:
        if self.row.created_at + PAYLOAD_LIFETIME <= clock.now():
            return _Ending(Status.EXPIRED, "waited_too_long")
        if self._payload is None:
            return _Ending(Status.FAILED, "payload_lost")
        try:
            request = msgspec.json.decode(self._payload, type=EvaluationRequest)
            await Run(request, self.row.seed, self.progress, self._send, self._checkpoint).finish()
        except ComeBackIn as pause:
            return _Ending(Status.QUEUED, wait_seconds=pause.seconds)
        except Failed as failure:
            return _Ending(Status.FAILED, failure.code)
        except AlreadyDispatched:
            return _Ending(Status.FAILED, "interrupted")
        except Refusal as refusal:
            return _after_refusal(refusal, clock.now() - self.row.created_at)
        except Exception as error:  # Its message could quote the payload.
            logger.error("An evaluation crashed.", extra={"cause": type(error).__name__})
            return _Ending(Status.FAILED, "server_error")
        return _Ending(Status.DONE)

    async def _send(self, call: Call) -> Reply:
        row = self.row
        destination = await _destinations.get(row.key_digest, row.guild_id, JEV, row.provider)
        sent = await background.dispatcher().dispatch(
            destination.journal, destination.upstream, call
        )
        await destination.learn_from(sent.reply.completion)
        return sent.reply

    async def _checkpoint(self) -> None:
        def save() -> None:
            with _still_ours([self]) as ours:
                _save_progress(ours, PAYLOAD_LIFETIME.total_seconds())

        try:
            await in_thread(save)
        except DatabaseError:
            raise AccountingUnavailable from None


def _after_refusal(refusal: Refusal, age: timedelta) -> _Ending:
    if isinstance(refusal, LimitReached) and refusal.retry_after_seconds <= MAX_LIMIT_WAIT_SECONDS:
        # Longer as it ages, because a stuck hold can stand in the way all day.
        patience = age // timedelta(seconds=10)
        return _Ending(Status.QUEUED, wait_seconds=max(refusal.retry_after_seconds, patience))
    if refusal.code == "scan_paused":
        return _Ending(Status.QUEUED, wait_seconds=PAUSED_SCAN_WAIT_SECONDS)
    if refusal.status == 503:  # Nothing was sent.
        return _Ending(Status.QUEUED, wait_seconds=OUTAGE_WAIT_SECONDS)
    return _Ending(Status.FAILED, refusal.code)
