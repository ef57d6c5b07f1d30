"""Shared commits. One thread in each process commits whatever steps are waiting, together.

It never waits to fill a batch, and nobody is answered before the commit.
"""

import asyncio
import logging
import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from attempts.ledger import transaction
from attempts.ledger.transaction import Result, Step
from attempts.values.rows import AttemptRow
from costledger.errors import AccountingUnavailable, Refusal
from costledger.runtime.metrics import Recorder

logger = logging.getLogger(__name__)

MAX_STEPS_PER_COMMIT = 2000


class _Job(NamedTuple):
    steps: Sequence[Step]
    # Gets a result for each step, or None if the commit failed.
    done: Callable[[list[Result] | None], object]


class Writer:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._unstarted = threading.Lock()
        self._metrics = Recorder()

    def commit(self, steps: Sequence[Step]) -> list[Result]:
        future: Future[list[Result] | None] = Future()
        self._submit(_Job(steps, future.set_result))
        results = future.result()
        if results is None:
            raise AccountingUnavailable
        return results

    async def apply(self, step: Step) -> AttemptRow:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[list[Result] | None] = loop.create_future()

        def deliver(results: list[Result] | None) -> None:
            if not future.cancelled():
                future.set_result(results)

        self._submit(_Job((step,), lambda results: loop.call_soon_threadsafe(deliver, results)))
        results = await future
        if results is None:
            raise AccountingUnavailable
        if isinstance(results[0], Refusal):
            raise results[0]
        return results[0]

    def _submit(self, job: _Job) -> None:
        self._jobs.put(job)
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._run, name="ledger-writer", daemon=True).start()

    def _run(self) -> None:
        while True:
            try:
                jobs = [self._jobs.get(timeout=self._metrics.seconds_until_flush())]
            except queue.Empty:
                jobs = []
            size = sum(len(job.steps) for job in jobs)
            while size < MAX_STEPS_PER_COMMIT and not self._jobs.empty():
                jobs.append(self._jobs.get())
                size += len(jobs[-1].steps)
            if jobs:
                self._commit_together(jobs)
            self._metrics.flush_if_due()

    def _commit_together(self, jobs: list[_Job]) -> None:
        steps = [step for job in jobs for step in job.steps]
        started = time.perf_counter()
        try:
            results = transaction.commit(steps)
        except Exception as error:
            self._give_up(jobs, error)
            return
        self._metrics.observe_commit(time.perf_counter() - started)
        position = 0
        for job in jobs:
            _answer(job, results[position : position + len(job.steps)])
            position += len(job.steps)

    def _give_up(self, jobs: list[_Job], error: Exception) -> None:
        if len(jobs) > 1 and not isinstance(error, transaction.DatabaseDown):
            # One caller's steps may be the cause, and must not take the others' with them.
            self._commit_together(jobs[: len(jobs) // 2])
            self._commit_together(jobs[len(jobs) // 2 :])
            return
        lost = sum(len(job.steps) for job in jobs)
        unexpected = None if isinstance(error, AccountingUnavailable) else error
        logger.error("usage_accounting_unavailable", extra={"steps": lost}, exc_info=unexpected)
        self._metrics.add("accounting_failures", lost)
        for job in jobs:
            _answer(job, None)


def _answer(job: _Job, results: list[Result] | None) -> None:
    try:
        job.done(results)
    except RuntimeError:
        logger.warning("A caller's event loop closed before its commit was acknowledged.")


writer = Writer()
