"""Shared commits. One thread in each process commits whatever steps are waiting, together.

It never waits to fill a batch or for a guild's lock, and nobody is answered before the commit.
"""

import asyncio
import logging
import math
import os
import queue
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from django.db import connection

from attempts.ledger import transaction
from attempts.ledger.backlog import Backlog, Job, count_steps
from attempts.ledger.transaction import LedgerTransaction, Result, Step
from attempts.values.rows import AttemptRow
from costledger.db import bulk, faults, patience
from costledger.errors import AccountingUnavailable, Refusal
from costledger.runtime.metrics import Recorder

logger = logging.getLogger(__name__)

# Between the tries of a job that insists, once it has had the usual ones.
LONGEST_DELAY_SECONDS = 1
RESTART_SECONDS = 0.1
MIN_LOCK_POLL_SECONDS, MAX_LOCK_POLL_SECONDS = 0.0005, 0.05
FAULT_MEMORY_SECONDS = 5


class Writer:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._inbox: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._backlog = Backlog()
        self._in_hand: list[list[Job]] = []
        self._unstarted = threading.Lock()
        self._metrics = Recorder()
        self._faulty_until = 0.0

    @property
    def is_failing(self) -> bool:
        """Whether the database has just refused a commit, and taken no change since."""
        return time.monotonic() < self._faulty_until

    def submit(self, job: Job) -> None:
        self._inbox.put(job)
        if self._unstarted.acquire(blocking=False):
            self._start()

    def commit(self, steps: Sequence[Step]) -> list[Result]:
        """All steps are of one guild."""
        if not steps:
            return []
        ended = threading.Event()
        self.submit(job := Job(steps, ended.set))
        if not ended.wait(transaction.WAIT_SECONDS):
            job.is_over = True
        if job.results is None:
            raise AccountingUnavailable
        return job.results

    def _start(self) -> None:
        threading.Thread(target=self._run, name="ledger-writer", daemon=True).start()

    def _run(self) -> None:
        patience.adopt(patience.WRITER)
        try:
            while True:
                self._receive()
                self._in_hand = self._backlog.take()
                for jobs in self._in_hand:
                    self._commit(jobs)
                self._in_hand = []
                self._metrics.flush_if_due()
        except BaseException:
            logger.exception("The ledger's writer died, and is being replaced.")
        try:
            for jobs in self._in_hand:
                self._retry([job for job in jobs if not job.is_over], seconds_lost=0)
            self._in_hand = []
            connection.close()
        finally:
            time.sleep(RESTART_SECONDS)
            self._start()

    def _receive(self) -> None:
        seconds = min(self._backlog.seconds_until_ready(), self._metrics.seconds_until_flush())
        with suppress(queue.Empty):
            self._backlog.add(self._inbox.get(timeout=None if seconds == math.inf else seconds))
        while not self._inbox.empty():
            self._backlog.add(self._inbox.get())

    def _commit(self, jobs: list[Job]) -> None:
        started = time.perf_counter()
        try:
            results, is_changed = _apply(jobs)
        except Exception as error:
            connection.close()
            self._recover(jobs, error, time.perf_counter() - started)
            return
        if results:
            self._metrics.observe_commit(time.perf_counter() - started)
        if is_changed:
            self._faulty_until = 0
        if locked_out := [job for job in jobs if job not in results]:
            self._wait_for_locks(locked_out)
        for job, its_results in results.items():
            _end(job, its_results or None)

    def _wait_for_locks(self, jobs: list[Job]) -> None:
        """Another process's commit is over in a moment. A lock held for long is asked for seldom."""
        waited = time.monotonic() - max(job.since for job in jobs)
        seconds = min(max(waited / 20, MIN_LOCK_POLL_SECONDS), MAX_LOCK_POLL_SECONDS)
        self._backlog.put_back(jobs, seconds)

    def _recover(self, jobs: list[Job], error: Exception, seconds_lost: float) -> None:
        if faults.may_pass(error):
            logger.warning("A ledger commit failed: %s", repr(error)[:300])
            if not faults.met_a_locked_row(error):
                self._faulty_until = time.monotonic() + FAULT_MEMORY_SECONDS
            self._retry(jobs, seconds_lost)
        elif len(jobs) > 1:  # One caller's steps are the cause, and must fail alone.
            self._commit(jobs[: len(jobs) // 2])
            self._commit(jobs[len(jobs) // 2 :])
        else:
            self._give_up(jobs, error)

    def _retry(self, jobs: list[Job], seconds_lost: float) -> None:
        delays, longest = transaction.RETRY_DELAYS_SECONDS, LONGEST_DELAY_SECONDS
        for job in jobs:
            job.failures += 1
        self._give_up([job for job in jobs if job.failures > len(delays) and not job.insists])
        if again := [job for job in jobs if not job.is_over]:
            failures = min(job.failures for job in again)
            delay = delays[failures - 1] if failures <= len(delays) else longest
            # A guild whose commits are slow to fail must not take most of the writer's time.
            was_slow_alone = seconds_lost if failures > 1 else 0
            self._backlog.put_back(again, min(max(delay, 4 * was_slow_alone), longest))

    def _give_up(self, jobs: list[Job], cause: Exception | None = None) -> None:
        if lost := count_steps(jobs):
            logger.error("usage_accounting_unavailable", extra={"steps": lost}, exc_info=cause)
            self._metrics.add("accounting_failures", lost)
        for job in jobs:
            _end(job, None)


def _apply(jobs: list[Job]) -> tuple[dict[Job, list[Result]], bool]:
    """Commit the jobs whose guilds nobody else has locked. Also says whether anything changed."""
    steps = [step for job in jobs for step in job.steps]
    with bulk.transaction():
        ledger = LedgerTransaction.for_steps(steps, skip_locked=True)
        results = {}
        for job in jobs:
            if ledger.holds_locks_for(job.steps[0].caller):
                job.may_be_committed = True  # Before the check, for `Commit.abandon`.
                results[job] = [] if job.is_over else [ledger.run(step) for step in job.steps]
        ledger.save()
    return results, ledger.has_changes


def _end(job: Job, results: list[Result] | None) -> None:
    job.results, job.is_over = results, True
    try:
        job.wake()
    except RuntimeError:
        logger.warning("A caller's event loop closed before its commit was acknowledged.")


writer = Writer()


class Commit:
    """One step on its way to the ledger, for a coroutine to wait on."""

    def __init__(self, step: Step, *, insists: bool = False) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiter = self._loop.create_future()
        self._job = Job((step,), partial(self._loop.call_soon_threadsafe, self._wake), insists)
        writer.submit(self._job)

    def _wake(self) -> None:
        if not self._waiter.done():
            self._waiter.set_result(None)

    async def result(self, within_seconds: float) -> AttemptRow | None:
        """None if the step is not committed by then, or has been given up."""
        if not self._job.is_over:
            if self._waiter.done():
                self._waiter = self._loop.create_future()
            # `asyncio.timeout` would cost a call several times as much.
            timer = self._loop.call_later(within_seconds, self._wake)
            await self._waiter
            timer.cancel()
        if self._job.results is None:
            return None
        [result] = self._job.results
        if isinstance(result, Refusal):
            raise result
        return result

    def is_done(self) -> bool:
        """Committed or refused. Any thread may ask."""
        return self._job.results is not None

    def abandon(self) -> bool:
        """Stop trying. Says whether the step may be committed all the same."""
        self._job.is_over = True
        return self._job.may_be_committed
