"""Sends cases through the dispatcher, a few at a time, and stops only between cases."""

import asyncio
import signal
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from tqdm import tqdm

from attempts.items import NEVER_CONNECTED, Completion, Reservation
from attempts.offline.costs import Standing
from attempts.offline.journal import (
    Ended,
    Finished,
    JournalFile,
    Record,
    Sent,
    Settled,
    read_journal,
)
from attempts.offline.prices import RunPrice
from attempts.offline.target import Target
from attempts.providers.comparisons import (
    ComeBackIn,
    Comparison,
    EvaluationRequest,
    Failed,
    Progress,
    Run,
)
from attempts.providers.dispatcher import Call, Dispatcher, Reply, Upstream
from attempts.providers.replies import AUTHENTICATION_FAILED, OUT_OF_CREDIT
from costledger import clock
from costledger.errors import Invalid

# After one of these, every other case would fail too.
FATAL_ERRORS = (AUTHENTICATION_FAILED, OUT_OF_CREDIT, NEVER_CONNECTED)
LISTED_CASES = 10


class Case(NamedTuple):
    id: str
    modality: str
    label: bool | None
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Bounds:
    attempts: int | None = None
    input_tokens: int | None = None
    spend_micros: int | None = None
    stop_file: Path | None = None


class Runner:
    def __init__(self, journal: JournalFile) -> None:
        self._journal = journal
        self.standing = Standing()
        self.stopped_by = ""
        for record in read_journal(journal.path):
            self.standing.take(record)

    def write(self, record: Record) -> None:
        self._journal.append(record)
        self.standing.take(record)

    def refuse_if_in_doubt(self, remedy: str) -> None:
        if cases := sorted(self.standing.unfinished):
            listed = ", ".join(cases[:LISTED_CASES]) + (", …" if len(cases) > LISTED_CASES else "")
            raise Invalid(
                f"These cases were sent and may be billed, but their results are missing: {listed}. {remedy}"
            )

    def settle(self, cases: Iterable[str], choice: Any) -> None:
        for case in list(cases):
            if case not in self.standing.unfinished:
                raise Invalid(f"The case {case} is not waiting to be settled.")
            self.write(Settled(case, choice))

    def run(
        self,
        cases: Iterator[Case],
        count: int,
        target: Target,
        price: Callable[[], RunPrice | None],
        bounds: Bounds,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        self._price, self._bounds, self._target, self._on_progress = (
            price,
            bounds,
            target,
            on_progress,
        )
        self._reported_at = 0.0
        with (
            target.upstream() as upstream,
            tqdm(total=count, unit=" cases", disable=None) as self._bar,
        ):
            asyncio.run(self._run(cases, upstream))

    async def _run(self, cases: Iterator[Case], upstream: Upstream) -> None:
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, self._stop, "interrupted")
        dispatcher = Dispatcher()

        async def send(case: Case, call: Call) -> Reply:
            return (await dispatcher.dispatch(_CaseJournal(self, case), upstream, call)).reply

        async def work() -> None:
            try:
                while (case := self._next(cases)) is not None:
                    await self._evaluate(case, partial(send, case))
            except BaseException:
                self._stop("error")  # The others finish their cases, so none is left in doubt.
                raise

        endings = await asyncio.gather(
            *(work() for _ in range(self._target.concurrency)), return_exceptions=True
        )
        await dispatcher.transport.close()
        if error := next(filter(None, endings), None):
            raise error

    def _stop(self, reason: str) -> None:
        self.stopped_by = self.stopped_by or reason

    def _next(self, cases: Iterator[Case]) -> Case | None:
        case = None if self.stopped_by else next(cases, None)
        if case is None:
            return None
        self.price = self._price()
        bounds, spent = self._bounds, self.standing.total
        if bounds.stop_file and bounds.stop_file.exists():
            self._stop("stop_file")
        elif self.is_out_of_attempts():
            self._stop("attempt_limit")
        elif bounds.input_tokens is not None and spent.input_tokens >= bounds.input_tokens:
            self._stop("token_limit")
        elif bounds.spend_micros is not None:
            if self.price is None or spent.unpriced or spent.micros.keys() - {self.price.currency}:
                raise Invalid("A limit on spend needs a price, in one currency, for every attempt.")
            if spent.micros[self.price.currency] >= bounds.spend_micros:
                self._stop("spend_limit")
        return None if self.stopped_by else case

    def is_out_of_attempts(self) -> bool:
        return (
            self._bounds.attempts is not None
            and self.standing.total.attempts >= self._bounds.attempts
        )

    async def _evaluate(self, case: Case, send: Any) -> None:
        may_be_billed = False

        async def noting(call: Call) -> Reply:
            nonlocal may_be_billed
            reply = await send(call)
            may_be_billed |= not _was_turned_away(reply)
            return reply

        request = EvaluationRequest(uuid.uuid4(), self._target.model, case.comparisons)
        run, error = Run(request, uuid.uuid4(), Progress(), noting), None
        while True:
            try:
                await run.finish()
                break
            except ComeBackIn as pause:
                await self._wait(pause.seconds)
                if self.stopped_by:
                    error = "stopped_before_retry"
                    break
            except Failed as failure:
                error = failure.code
                break
        if error in (*FATAL_ERRORS, "attempt_limit"):
            self._stop(error)
        if error in (*FATAL_ERRORS, "attempt_limit", "stopped_before_retry") and not may_be_billed:
            self.write(Settled(case.id, "pay-again"))  # It has not been paid for yet.
        else:
            self.write(Finished(case.id, case.modality, case.label, error, run.progress.results))
        self._report()

    async def _wait(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self.stopped_by and time.monotonic() < until:
            await asyncio.sleep(0.1)

    def _report(self) -> None:
        self._bar.set_postfix_str(f"spent {self.standing.total}", refresh=False)
        self._bar.update()
        if time.monotonic() > self._reported_at + 1:
            self._reported_at = time.monotonic()
            self._on_progress()


def _was_turned_away(reply: Reply) -> bool:
    if reply.response is None:
        return reply.completion.error == NEVER_CONNECTED
    return (
        reply.response.status_code in (401, 402, 403, 429, 529)
        and not reply.completion.usage.input_tokens
    )


class _CaseJournal:
    """The dispatcher's journal for one case."""

    def __init__(self, runner: Runner, case: Case) -> None:
        self._runner, self._case = runner, case

    async def begin(self, reservation: Reservation, endpoint: str, claim: str) -> None:
        if self._runner.is_out_of_attempts():
            raise Failed("attempt_limit")
        self._runner.write(
            Sent(
                reservation.id,
                self._case.id,
                self._case.modality,
                reservation.retry,
                reservation.verification,
                clock.format_time(clock.now()),
                self._runner.price,
            )
        )

    async def finalize(self, attempt_id: UUID, completion: Completion) -> None:
        self._runner.write(Ended(attempt_id, completion))
