"""Sends cases through the dispatcher, a few at a time, and stops only between cases."""

import asyncio
import math
import signal
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from tqdm import tqdm

from attempts.dispatch.dispatcher import Call, Dispatched, Dispatcher, Reply, Upstream
from attempts.evaluations.comparisons import (
    ComeBackIn,
    Comparison,
    EvaluationRequest,
    Failed,
    Progress,
    Run,
)
from attempts.offline.journal import (
    Ended,
    Finished,
    Sent,
    Settled,
)
from attempts.offline.logbook import Logbook
from attempts.offline.prices import RunPrice
from attempts.offline.target import Target
from attempts.values.completion import (
    AUTHENTICATION_FAILED,
    NEVER_CONNECTED,
    OUT_OF_CREDIT,
    Completion,
)
from attempts.values.reservation import Reservation
from costledger import clock
from costledger.errors import Invalid

# After one of these, every other case would fail too.
FATAL_ERRORS = (AUTHENTICATION_FAILED, OUT_OF_CREDIT, NEVER_CONNECTED)
_ENDS_THE_RUN = (*FATAL_ERRORS, "attempt_limit", "stopped_before_retry")


class Case(NamedTuple):
    id: str
    modality: str
    label: bool | None
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Bounds:
    attempts: float = math.inf
    input_tokens: float = math.inf
    spend_micros: int | None = None
    stop_file: Path | None = None


@dataclass
class Runner:
    logbook: Logbook
    target: Target
    current_price: Callable[[], RunPrice | None]
    bounds: Bounds = field(default_factory=Bounds)
    on_progress: Callable[[], None] = lambda: None
    _stopped_by: str = ""
    _reported_at: float = 0

    def run(self, cases: Iterator[Case], count: int) -> str:
        """Return why it stopped early, or nothing if it did not."""
        with (
            self.target.upstream() as upstream,
            tqdm(total=count, unit=" cases", disable=None) as bar,
        ):
            asyncio.run(self._run(cases, upstream, bar))
        return self._stopped_by

    async def _run(self, cases: Iterator[Case], upstream: Upstream, bar: tqdm) -> None:
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, self._stop, "interrupted")
        dispatcher = Dispatcher()

        async def work() -> None:
            try:
                while not self._stopped_by and (case := next(cases, None)):
                    price = self.current_price()
                    self._stop(self._bound_reached(price))
                    if not self._stopped_by:
                        sender = _CaseSender(
                            self, case, price, partial(dispatcher.dispatch, upstream=upstream)
                        )
                        await self._evaluate(case, sender)
                        self._report(bar)
            except BaseException:
                self._stop("error")  # The others finish their cases, so none is left in doubt.
                raise

        workers = [work() for _ in range(self.target.concurrency)]
        endings = await asyncio.gather(*workers, return_exceptions=True)
        await dispatcher.transport.close()
        if error := next(filter(None, endings), None):
            raise error

    def _stop(self, reason: str) -> None:
        self._stopped_by = self._stopped_by or reason

    def _bound_reached(self, price: RunPrice | None) -> str:
        bounds, spent = self.bounds, self.logbook.total
        if bounds.stop_file and bounds.stop_file.exists():
            return "stop_file"
        if spent.attempts >= bounds.attempts:
            return "attempt_limit"
        if spent.input_tokens >= bounds.input_tokens:
            return "token_limit"
        if bounds.spend_micros is None:
            return ""
        if price is None or spent.unpriced or spent.micros.keys() - {price.currency}:
            raise Invalid("A limit on spend needs a price, in one currency, for every attempt.")
        return "spend_limit" if spent.micros[price.currency] >= bounds.spend_micros else ""

    async def _evaluate(self, case: Case, sender: "_CaseSender") -> None:
        request = EvaluationRequest(uuid.uuid4(), self.target.model, case.comparisons)
        run = Run(request, uuid.uuid4(), Progress(), sender.send)
        error = await self._finish(run)
        if error in _ENDS_THE_RUN:
            self._stop(error)
        if error in _ENDS_THE_RUN and not sender.may_be_billed:
            self.logbook.write(Settled(case.id, "pay-again"))  # It has not been paid for yet.
        else:
            results = run.progress.results
            self.logbook.write(Finished(case.id, case.modality, case.label, error, results))

    async def _finish(self, run: Run) -> str | None:
        """Return the error that it ended with, if any."""
        while True:
            try:
                await run.finish()
                return None
            except Failed as failure:
                return failure.code
            except ComeBackIn as pause:
                until = time.monotonic() + pause.seconds
            while time.monotonic() < until:
                if self._stopped_by:
                    return "stopped_before_retry"
                await asyncio.sleep(0.1)

    def _report(self, bar: tqdm) -> None:
        bar.set_postfix_str(f"spent {self.logbook.total}", refresh=False)
        bar.update()
        if time.monotonic() > self._reported_at + 1:
            self._reported_at = time.monotonic()
            self.on_progress()


@dataclass
class _CaseSender:
    """Sends one case's calls, and is the dispatcher's journal for them."""

    runner: Runner
    case: Case
    price: RunPrice | None
    dispatch: Callable[..., Awaitable[Dispatched[None]]]
    may_be_billed: bool = False

    async def send(self, call: Call) -> Reply:
        reply = (await self.dispatch(self, call=call)).reply
        self.may_be_billed |= not _was_turned_away(reply)
        return reply

    async def begin(self, reservation: Reservation, endpoint: str, claim: str) -> None:
        if self.runner.logbook.total.attempts >= self.runner.bounds.attempts:
            raise Failed("attempt_limit")
        sent = Sent(
            reservation.id,
            self.case.id,
            self.case.modality,
            reservation.retry,
            reservation.verification,
            clock.format_time(clock.now()),
            self.price,
        )
        self.runner.logbook.write(sent)

    async def finalize(self, attempt_id: UUID, completion: Completion) -> None:
        self.runner.logbook.write(Ended(attempt_id, completion))


def _was_turned_away(reply: Reply) -> bool:
    if reply.response is None:
        return reply.completion.error == NEVER_CONNECTED
    is_refusal = reply.response.status in (401, 402, 403, 429, 529)
    return is_refusal and not reply.completion.usage.input_tokens
