"""Ends the attempts of work that outlasts its call: when its caller reads it, or we ask."""

import asyncio
import logging
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import timedelta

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

_running: dict[tuple[object, str, str], asyncio.Task[bool]] = {}


class _Gone(Exception):
    pass


class _NotNow(Exception):
    pass


@dataclass(frozen=True)
class _Work:
    attempts: list[AttemptRow]
    awaiting: Awaiting
    upstream: Upstream | None  # None while its credential is removed.

    @property
    def age(self) -> timedelta:
        return clock.now() - self.attempts[0].started_at


def check(
    dispatcher: Dispatcher, guild_id: str, object_id: str, state: State | None = None
) -> asyncio.Task[bool]:
    """Says whether nothing of that id is awaited any more. It goes on if nobody waits for it."""
    key = (dispatcher, guild_id, object_id)
    if key not in _running or state:
        task = _running[key] = asyncio.create_task(
            _check(dispatcher, guild_id, object_id, state, _running.get(key))
        )
        task.add_done_callback(lambda _: _running.get(key) is task and _running.pop(key))
    return _running[key]


def check_due_work() -> list[Future[bool]]:
    """Does not wait for the providers, so that one that hangs delays no other."""
    now = clock.now()
    due = AwaitedWork.across_guilds.filter(next_check_at__lte=now).order_by("next_check_at")
    keys = list(
        dict.fromkeys(
            due.values_list("guild_id", "object_id")[: max(MAX_CHECKS_AT_ONCE - len(_running), 0)]
        )
    )

    async def checked(guild_id: str, object_id: str) -> bool:
        return await check(background.dispatcher(), guild_id, object_id)

    claimed = (
        key
        for key in keys
        if _rows(*key).filter(next_check_at__lte=now).update(next_check_at=now + LONGEST_PAUSE)
    )
    return [background.loop.submit(checked(*key)) for key in claimed]


def _rows(guild_id: str, object_id: str) -> QuerySet[AwaitedWork]:
    return AwaitedWork.objects.of(guild_id).filter(object_id=object_id)


async def _check(
    dispatcher: Dispatcher,
    guild_id: str,
    object_id: str,
    state: State | None,
    earlier: asyncio.Task[bool] | None,
) -> bool:
    if earlier:
        await asyncio.wait([earlier])
    try:
        if (work := await in_thread(_find, guild_id, object_id)) is None:
            return True
        if endings := await _endings(dispatcher, work, state):
            for attempt, ending in zip(work.attempts, endings, strict=True):
                caller = Caller(guild_id, attempt.key, attempt.operator_paid)
                await LedgerJournal(caller).finalize(attempt.uuid, ending)
            await in_thread(_rows(guild_id, object_id).delete)
            return True
        pause = min(max(work.age / 10, stored.FIRST_CHECK), LONGEST_PAUSE)
        await in_thread(
            lambda: _rows(guild_id, object_id).update(next_check_at=clock.now() + pause)
        )
    except (DatabaseError, Refusal) as error:
        logger.warning(
            "Awaited work is left for later: %s", repr(error)[:300], extra={"guild": guild_id}
        )
    return False


def _find(guild_id: str, object_id: str) -> _Work | None:
    if not (rows := list(_rows(guild_id, object_id))):
        return None
    awaited = Attempt.objects.of(guild_id).filter(uuid__in=[row.attempt_id for row in rows])
    attempts = read_attempts(awaited.order_by("pk"))
    if not any(attempt.is_pending for attempt in attempts):
        _rows(guild_id, object_id).delete()
        return None
    owned = Credential.objects.of(HOUSE if attempts[0].operator_paid else guild_id)
    credential = (
        owned.select_related("provider").filter(provider__name=attempts[0].provider).first()
    )
    awaiting = msgspec.convert(rows[0].awaiting, Awaiting)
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
    return await in_thread(_sum_batch, work, results) if results.is_batch else results.endings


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
