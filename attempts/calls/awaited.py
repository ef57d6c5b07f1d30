"""Ends the attempts of work that outlasts its call: when its caller reads it, or we ask."""

import asyncio
import logging
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import msgspec
from django.conf import settings
from django.db import Error as DatabaseError
from django.db.models import QuerySet

from attempts.calls import background
from attempts.calls.destinations import upstream_for
from attempts.calls.journal import LedgerJournal
from attempts.dispatch import transport
from attempts.dispatch.dispatcher import Dispatcher, Upstream
from attempts.ledger import batches, stored
from attempts.ledger.models import Attempt
from attempts.ledger.queries import read_attempts
from attempts.ledger.stored import AwaitedWork
from attempts.protocols import ENDPOINTS
from attempts.protocols.batches import Batch
from attempts.protocols.later import Results
from attempts.protocols.routes import Target
from attempts.values.completion import Awaiting, Completion
from attempts.values.rows import AttemptRow, Caller
from costledger import clock
from costledger.db.transactions import in_thread
from costledger.errors import Refusal
from guilds.models import HOUSE, Credential

logger = logging.getLogger(__name__)

LONGEST_PAUSE = timedelta(minutes=5)
GIVEN_UP_AFTER = timedelta(days=30)  # Providers keep results no longer.
MAY_BE_UNLISTED_FOR = timedelta(minutes=1)  # Just after it is made.
MAX_CHECKS_AT_ONCE = 200

State = tuple[bytes, Mapping[str, str]]  # The provider's account of the work, and its headers.

_running: dict[tuple[Dispatcher, "WorkKey"], asyncio.Task[bool]] = {}


class WorkKey(NamedTuple):
    guild_id: str
    provider: str
    object_id: str

    @property
    def rows(self) -> QuerySet[AwaitedWork]:
        return AwaitedWork.across_guilds.filter(**self._asdict())


class _Gone(Exception):
    pass


class _NotNow(Exception):
    pass


@dataclass(frozen=True)
class _Work:
    attempts: list[AttemptRow]
    awaiting: Awaiting
    upstream: Upstream | None  # None while it cannot be asked after.

    @property
    def age(self) -> timedelta:
        return clock.now() - self.attempts[0].started_at


def check(dispatcher: Dispatcher, key: WorkKey, state: State | None = None) -> asyncio.Task[bool]:
    """Says whether nothing of that id is awaited any more. It goes on if nobody waits for it."""
    place = (dispatcher, key)
    if place not in _running or state:
        task = _running[place] = asyncio.create_task(
            _check(dispatcher, key, state, _running.get(place))
        )
        task.add_done_callback(lambda _: _running.get(place) is task and _running.pop(place))
    return _running[place]


def check_due_work() -> list[Future[bool]]:
    """Does not wait for the providers, so that one that hangs delays no other."""
    now, room = clock.now(), max(MAX_CHECKS_AT_ONCE - len(_running), 0)
    due = AwaitedWork.across_guilds.filter(next_check_at__lte=now).order_by("next_check_at")
    keys = dict.fromkeys(map(WorkKey._make, due.values_list(*WorkKey._fields)[:room]))

    def claim(key: WorkKey) -> int:
        return key.rows.filter(next_check_at__lte=now).update(next_check_at=now + LONGEST_PAUSE)

    async def checked(key: WorkKey) -> bool:
        return await check(background.dispatcher(), key)

    return [background.loop.submit(checked(key)) for key in keys if claim(key)]


async def _check(
    dispatcher: Dispatcher, key: WorkKey, state: State | None, earlier: asyncio.Task[bool] | None
) -> bool:
    if earlier:
        await asyncio.wait([earlier])
    try:
        if (work := await in_thread(_find, key)) is None:
            return True
        if endings := await _endings(dispatcher, work, state):
            for attempt, ending in zip(work.attempts, endings, strict=True):
                caller = Caller(key.guild_id, attempt.key, attempt.operator_paid)
                await LedgerJournal(caller).finalize(attempt.uuid, ending)
            await in_thread(
                key.rows.filter(attempt_id__in=[each.uuid for each in work.attempts]).delete
            )
            return True
        pause = min(max(work.age / 10, stored.FIRST_CHECK), LONGEST_PAUSE)
        await in_thread(partial(key.rows.update, next_check_at=clock.now() + pause))
    except (DatabaseError, Refusal) as error:
        cause = repr(error)[:300]
        logger.warning("Awaited work is left for later: %s", cause, extra={"guild": key.guild_id})
    return False


def _find(key: WorkKey) -> _Work | None:
    if not (rows := list(key.rows)):
        return None
    awaited = Attempt.objects.of(key.guild_id).filter(uuid__in=[row.attempt_id for row in rows])
    attempts = read_attempts(awaited.order_by("pk"))
    if not any(attempt.is_pending for attempt in attempts):
        key.rows.delete()
        return None
    owned = Credential.objects.of(HOUSE if attempts[0].operator_paid else key.guild_id)
    credential = owned.select_related("provider").filter(provider__name=key.provider).first()
    # Only the first of a batch's attempts has its kinds of request, and the rest may come sooner.
    awaiting = max(
        (msgspec.convert(row.awaiting, Awaiting) for row in rows), key=lambda each: len(each.kinds)
    )
    if isinstance(ENDPOINTS[attempts[0].endpoint], Batch) and not awaiting.kinds:
        credential = None
    return _Work(attempts, awaiting, upstream_for(credential) if credential else None)


async def _endings(dispatcher: Dispatcher, work: _Work, state: State | None) -> list[Completion]:
    """One for each attempt, or none if the work goes on."""
    try:
        async with asyncio.timeout(settings.CALL_DEADLINE_SECONDS):
            results = await _results(dispatcher, work, state)
    except _Gone:
        if work.age > MAY_BE_UNLISTED_FOR:
            return [Completion("uncertain", "result_gone")] * len(work.attempts)
        results = None
    except (_NotNow, *transport.NETWORK_ERRORS):
        results = None
    if results is None:
        return (
            [Completion("uncertain", "timeout")] * len(work.attempts)
            if work.age > GIVEN_UP_AFTER
            else []
        )
    if work.awaiting.kinds:
        return await in_thread(_sum_batch, work, results)
    return results.endings * len(work.attempts)  # Some servers give every response one id.


async def _results(dispatcher: Dispatcher, work: _Work, state: State | None) -> Results | None:
    if state is None:
        async with await _get(dispatcher, work, work.awaiting.path) as response:
            state = await transport.read_whole(response), response.headers
    results = ENDPOINTS[work.attempts[0].endpoint].results(state[0], work.awaiting, state[1])
    if results is None:
        return None
    for path in results.paths:
        async with await _get(dispatcher, work, path) as response:
            async for line in transport.read_lines(response):
                results.read_line(line)
    return results


async def _get(dispatcher: Dispatcher, work: _Work, path: str) -> transport.Response:
    if work.upstream is None:
        raise _NotNow
    asked = work.awaiting
    target = Target(path, {}, asked.query, asked.headers, asked.caller_used_bearer)
    response = await dispatcher.send(work.upstream, "GET", target)
    if transport.is_success(response):
        return response
    response.release()
    raise _Gone if response.status in (404, 410) else _NotNow


def _sum_batch(work: _Work, results: Results) -> list[Completion]:
    first = work.attempts[0]
    if first.operator_paid:  # Apart from the ledger's commit, because there may be very many.
        made = (each for ending in results.endings for each in ending.made)
        stored.save_objects(stored.objects_of(first.guild_id, first.provider, made, by_call=True))
    return batches.endings_of(work.attempts, results)
