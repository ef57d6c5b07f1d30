"""Runs due evaluations together, and records how each ended.

The calls share one event loop, and one thread in each process starts and settles them all.
So a slow provider costs slots, which `slots.py` shares out, and no threads.
"""

import logging
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import msgspec
from django.conf import settings
from django.core.cache import cache
from django.db import Error as DatabaseError
from django.db import InterfaceError, OperationalError, close_old_connections

from attempts.calls import background
from attempts.calls.destinations import DestinationCache
from attempts.dispatch.dispatcher import AlreadyDispatched, Call, Reply
from attempts.evaluations import leases, queue, store
from attempts.evaluations.comparisons import ComeBackIn, EvaluationRequest, Failed, Progress, Run
from attempts.evaluations.models import Evaluation
from attempts.evaluations.queue import PAYLOAD_LIFETIME, Status
from attempts.protocols.jev import JEV
from costledger import clock
from costledger.db.transactions import in_thread
from costledger.errors import AccountingUnavailable, LimitReached, Refusal
from costledger.runtime.outages import outage_errors

logger = logging.getLogger(__name__)

SETTLE_BATCH_EVALUATIONS = 128  # On SQLite, the ledger waits while a batch is settled.
MAX_LIMIT_WAIT_SECONDS = 60
# Running calls free a budget's room well within this. Holds that outlast it are not going away.
MAX_BUDGET_WAIT = timedelta(minutes=3)
PAUSED_SCAN_WAIT_SECONDS = 600  # Resuming the scan ends the wait sooner.
OUTAGE_WAIT_SECONDS = 5
OUTAGE_RETRY_SECONDS = 0.5

_destinations = DestinationCache()
_on_duty = threading.Lock()  # Held by the thread that runs this process's evaluations.
_work_announced = threading.Event()
_needs_attention = threading.Event()  # Work was announced, or an evaluation has ended.


@dataclass(frozen=True)
class _Ending:
    status: str
    error: str = ""
    wait_seconds: float = 0


def run_due_evaluations(is_stopping: Callable[[], bool] = lambda: False) -> None:
    """Run evaluations until none is due. If another thread is doing so, tell it and return."""
    with suppress(*outage_errors(OSError)):  # The flag also expires by itself.
        cache.delete(queue.WAKE_FLAG)
    _work_announced.set()
    _needs_attention.set()
    # A loop, because work may be announced just as the thread on duty is leaving.
    while _work_announced.is_set() and not is_stopping() and _on_duty.acquire(blocking=False):
        try:
            _Runner(is_stopping).run()
        finally:
            _on_duty.release()


class _Runner:
    def __init__(self, is_stopping: Callable[[], bool]) -> None:
        self._is_stopping = is_stopping
        self._lease = uuid.uuid4()
        self._jobs: dict[_Job, Future[_Ending]] = {}
        self._more_may_be_due = False
        self._left_some = False  # The last search left work, for which an ending may make room.
        self._renew_seconds = settings.EVALUATION_LEASE_SECONDS / 3
        self._renewed_at = self._next_search_at = time.monotonic()

    def run(self) -> None:
        while self._jobs or self._wants_work():
            _needs_attention.clear()
            try:
                self._renew_leases()
                self._settle_ended_jobs()
                self._start_due_jobs()
            except (OperationalError, InterfaceError, store.StoreUnavailable) as error:
                logger.warning("Evaluations wait for storage.", extra={"cause": repr(error)[:300]})
                # Answers already paid for are kept until they can be stored.
                if not self._jobs or (self._is_stopping() and self._all_jobs_ended()):
                    return
                close_old_connections()
                time.sleep(OUTAGE_RETRY_SECONDS)
            else:
                _needs_attention.wait(self._seconds_to_rest())

    def _wants_work(self) -> bool:
        return not self._is_stopping() and (self._more_may_be_due or _work_announced.is_set())

    def _all_jobs_ended(self) -> bool:
        return all(future.done() for future in self._jobs.values())

    def _seconds_to_rest(self) -> float:
        until_search = max(self._next_search_at - time.monotonic(), 0)
        if self._wants_work():
            return min(until_search, self._renew_seconds / 2)
        return self._renew_seconds / 2 if self._jobs else 0

    def _renew_leases(self) -> None:
        now = time.monotonic()
        if now > self._renewed_at + self._renew_seconds:
            leases.renew((job.row for job in self._jobs), self._lease)
            self._renewed_at = now

    def _settle_ended_jobs(self) -> None:
        ended = [job for job, future in self._jobs.items() if future.done()]
        for start in range(0, len(ended), SETTLE_BATCH_EVALUATIONS):
            batch = ended[start : start + SETTLE_BATCH_EVALUATIONS]
            _settle({job: self._jobs[job].result() for job in batch}, self._lease)
            for job in batch:
                del self._jobs[job]
            self._more_may_be_due |= self._left_some
            self._renew_leases()

    def _start_due_jobs(self) -> None:
        started = time.monotonic()
        if not self._wants_work() or started < self._next_search_at:
            return
        _work_announced.clear()
        chosen, left_some = leases.next_in_turn([job.row for job in self._jobs])
        # A search reads every due row. Pausing for as long keeps it to half the time at most.
        self._next_search_at = 2 * time.monotonic() - started
        taken = leases.take(chosen, self._lease) if chosen else []
        # If none could be taken, searching again is pointless until a job ends.
        self._more_may_be_due, self._left_some = left_some and bool(taken), left_some
        self._start(taken)
        if len(taken) == leases.BATCH_EVALUATIONS:  # Another worker may be idle.
            queue.wake_a_worker()

    def _start(self, rows: list[Evaluation]) -> None:
        try:
            stored = store.get([name for row in rows for name in row.stored_names])
        except store.StoreUnavailable:
            leases.requeue(rows, self._lease, OUTAGE_WAIT_SECONDS)
            raise
        for row in rows:
            job = _Job(row, self._lease, stored)
            self._jobs[job] = background.loop.submit(job.run())
            self._jobs[job].add_done_callback(lambda _: _needs_attention.set())


def _settle(endings: dict["_Job", _Ending], lease: uuid.UUID) -> None:
    """Answers are stored before the row says so, and payloads are deleted after it does."""
    groups: dict[_Ending, list[_Job]] = defaultdict(list)
    with leases.still_held((job.row for job in endings), lease) as held:
        ours = [job for job in endings if job.row.pk in held]
        for job in ours:
            groups[endings[job]].append(job)
        for ending, jobs in groups.items():
            rows = [job.row for job in jobs]
            if ending.status == Status.QUEUED:
                _save_progress(jobs, PAYLOAD_LIFETIME.total_seconds())
                leases.requeue(rows, lease, ending.wait_seconds)
            else:
                _save_progress(jobs, settings.ANSWER_LIFETIME_SECONDS)
                leases.finish(rows, lease, ending.status, ending.error)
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
            return self._after_refusal(refusal)
        except Exception as error:  # Only its type is logged: the message could quote the text.
            logger.error("An evaluation crashed.", extra={"cause": type(error).__name__})
            return _Ending(Status.FAILED, "server_error")
        return _Ending(Status.DONE)

    async def _send(self, call: Call) -> Reply:
        row = self.row
        destination = await _destinations.get(row.key_digest, row.guild_id, JEV, row.provider)
        sent = await background.dispatcher().dispatch(
            destination.journal, destination.upstream, call
        )
        self.progress.over_budget_since = None
        await destination.learn_from(sent.reply.completion)
        return sent.reply

    async def _checkpoint(self) -> None:
        def save() -> None:
            with leases.still_held([self.row], self.lease) as held:
                if held:
                    _save_progress([self], PAYLOAD_LIFETIME.total_seconds())

        try:
            await in_thread(save)
        except DatabaseError:
            raise AccountingUnavailable from None

    def _after_refusal(self, refusal: Refusal) -> _Ending:
        if refusal.code == "scan_paused":
            self.progress.over_budget_since = None
            return _Ending(Status.QUEUED, wait_seconds=PAUSED_SCAN_WAIT_SECONDS)
        if refusal.status == 503:  # Nothing was sent.
            return _Ending(Status.QUEUED, wait_seconds=OUTAGE_WAIT_SECONDS)
        failed, now, since = _Ending(Status.FAILED, refusal.code), clock.now(), self.row.created_at
        if not isinstance(refusal, LimitReached):
            return failed
        if refusal.retry_after_seconds > MAX_LIMIT_WAIT_SECONDS:
            return failed
        if refusal.code == "budget_exceeded":
            since = self.progress.over_budget_since = self.progress.over_budget_since or now
            if now - since >= MAX_BUDGET_WAIT:
                return failed
        # Those that have waited longer try less often, so that a backlog does not spin.
        patience = (now - since) // timedelta(seconds=10)
        return _Ending(Status.QUEUED, wait_seconds=max(refusal.retry_after_seconds, patience))
