"""Runs an evaluation's comparisons in order, with reuse, verification and retries."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

import msgspec
from msgspec import Meta

from attempts.dispatch.dispatcher import Call, Reply
from attempts.dispatch.retries import retry_delay
from attempts.protocols import jev
from attempts.protocols.jev import SYSTEM_ONE
from attempts.protocols.routes import Target
from attempts.values.reservation import AnalysisKind, Purpose, Reservation, Role, RuleIds
from costledger.wire import Body, Label, ModelName, Name

CALL_DEADLINE_SECONDS = 60
LONG_WAIT_SECONDS = 2
MAX_DEPTH = 64

Content = str | dict[str, Any] | list[Any]


class Question(Body, omit_defaults=True):
    type: Literal["noul", "choice", "score", "box"]
    instructions: Content | None = None
    criteria: dict[str, Any] | list[Any] | None = None

    def __post_init__(self) -> None:
        needed = {"choice": dict, "score": list}.get(self.type)
        if needed and not (self.criteria and isinstance(self.criteria, needed)):
            shape = "an object" if needed is dict else "an array"
            raise ValueError(f"A {self.type} question needs criteria, as {shape}")


class Comparison(Body):
    state: Content
    questions: dict[str, Question]
    rule_ids: RuleIds = []
    verify: bool = False
    assets: dict[str, Any] | None = None
    analysis_kind: AnalysisKind | None = None

    def __post_init__(self) -> None:
        level: list[Any] = [self.state, self.assets]
        level += [[each.instructions, each.criteria] for each in self.questions.values()]
        for _ in range(MAX_DEPTH):
            nested = [item for item in level if type(item) in (dict, list)]
            if not nested:
                return
            level = [c for item in nested for c in (item.values() if type(item) is dict else item)]
        raise ValueError(f"Nested more than {MAX_DEPTH} levels deep")


class EvaluationRequest(Body):
    id: UUID
    model: ModelName
    comparisons: Annotated[list[Comparison], Meta(min_length=1, max_length=100)]
    provider: Name | None = None
    purpose: Purpose = "moderation"
    mode: Label | None = None
    task: Label | None = None
    role: Role | None = None
    scan_id: UUID | None = None
    analysis_kind: AnalysisKind | None = None


class ComparisonResult(Body):
    index: Annotated[int, Meta(description="Which of the request's comparisons this answers.")]
    verification: bool
    reused: bool
    rule_ids: list[str]
    answers: dict[str, Any]


class Progress(msgspec.Struct):
    results: list[ComparisonResult] = []
    retry: int = 0
    over_budget_since: datetime | None = None  # Of the call that it is to send next.


class Failed(Exception):
    def __init__(self, code: str) -> None:
        self.code = code


class ComeBackIn(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Run:
    """One pass over an evaluation, from wherever its progress stands."""

    def __init__(
        self,
        request: EvaluationRequest,
        seed: UUID,
        progress: Progress,
        send: Callable[[Call], Awaitable[Reply]],
        checkpoint: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.request, self.progress = request, progress
        self._seed, self._send, self._checkpoint = seed, send, checkpoint
        self._has_sent = False

    async def finish(self) -> None:
        """Raises `Failed`, or `ComeBackIn` rather than sleep for long."""
        results = self.progress.results
        first_position: dict[tuple[bytes, bool], int] = {}
        for position, (index, comparison, verification) in enumerate(
            _turns(self.request.comparisons)
        ):
            first = first_position.setdefault((_identity(comparison), verification), position)
            if position < len(results):
                continue
            reused = first < position and bool(comparison.questions)
            if reused:
                answers = results[first].answers
            elif comparison.questions:
                answers = await self._ask(position, comparison, verification)
            else:
                answers = {}
            results.append(
                ComparisonResult(index, verification, reused, comparison.rule_ids, answers)
            )
            self.progress.retry = 0

    async def _ask(self, position: int, comparison: Comparison, verification: bool) -> Any:
        while True:
            if self._has_sent and self._checkpoint:
                await self._checkpoint()
            self._has_sent = True
            reply = await self._send(self._call(position, comparison, verification))
            if reply.completion.outcome == "success":
                return jev.answers_in(reply.body)
            delay = retry_delay(reply, self.progress.retry)
            if delay is None:
                raise Failed(reply.completion.error)
            self.progress.retry += 1
            if delay > LONG_WAIT_SECONDS:
                raise ComeBackIn(delay)
            await asyncio.sleep(delay)

    def _call(self, position: int, comparison: Comparison, verification: bool) -> Call:
        request, retry, assets = self.request, self.progress.retry, comparison.assets
        questions = msgspec.to_builtins(comparison.questions)
        payload = {"model": request.model, "state": comparison.state, "questions": questions}
        body = msgspec.json.encode(payload | {"assets": assets} if assets else payload)
        kind = comparison.analysis_kind or request.analysis_kind or ("image" if assets else "text")
        digest = hashlib.sha256(self._seed.bytes + b"%d:%d" % (position, retry)).digest()
        reservation = Reservation(
            id=UUID(bytes=digest[:16], version=4),
            correlation_id=request.id,
            model=request.model,
            provider=request.provider,
            purpose=request.purpose,
            mode=request.mode,
            retry=retry,
            verification=verification,
            rule_ids=comparison.rule_ids,
            analysis_kind=kind,
            task=request.task,
            role=request.role,
            scan_id=request.scan_id,
            max_input_tokens=jev.max_input_tokens(body),
        )
        headers = {"typesafe-danger-zone-images": "true"} if assets else {}
        target = Target(jev.PATH, headers=headers)
        asked = jev.request_for(request.model, body, questions, bool(assets), target)
        return Call(SYSTEM_ONE, reservation, asked, body, CALL_DEADLINE_SECONDS)


def calls_needed(comparisons: list[Comparison]) -> int:
    """Before any retries."""
    turns = _turns(comparisons)
    return len({(_identity(each), verifying) for _, each, verifying in turns if each.questions})


def _turns(comparisons: list[Comparison]) -> Iterator[tuple[int, Comparison, bool]]:
    for index, comparison in enumerate(comparisons):
        yield index, comparison, False
        if comparison.verify and comparison.questions:
            yield index, comparison, True


def _identity(comparison: Comparison) -> bytes:
    content = (comparison.state, comparison.questions, comparison.assets or None)
    return hashlib.sha256(msgspec.json.encode(content, order="sorted")).digest()
