"""Django's threads, shared among guilds. Requests wait in the event loop, where waiting is free."""

import asyncio
import sys
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from typing import Any, NamedTuple, TypeVar

from costledger.http.shares import Busy

T = TypeVar("T")

THREADS = 12
MAX_WAIT_SECONDS = 60
# Threads that compute share one interpreter: more would finish no sooner, and slow every call.
MAX_READS_OF_OWNER = 2
MAX_HEAVY_OF_OWNER = 1
MAX_HEAVY = 2
# A gateway call changes threads many times, and each time waits this long for one that computes.
# It holds only while Django runs: all the time, it would cost the gateway 5% of its speed.
SWITCH_INTERVAL_SECONDS = 0.0005
_USUAL_SWITCH_INTERVAL_SECONDS = sys.getswitchinterval()


class Work(Enum):
    READ = "read"
    WRITE = "write"  # Mostly waits for the ledger, whose commits gain from having many at once.
    HEAVY = "heavy"


_MAX_OF_OWNER = {Work.READ: MAX_READS_OF_OWNER, Work.WRITE: THREADS, Work.HEAVY: MAX_HEAVY_OF_OWNER}


class Lane(NamedTuple):
    """A queue. With one for each kind of work, a guild's reads never wait behind its writes."""

    owner: str
    work: Work


class FairThreads:
    """A lane gets a further thread only if it then holds no more than are free. Lanes take turns."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS, thread_name_prefix="django")
        self._running = Counter[Lane]()
        self._waiting: dict[Lane, deque[asyncio.Future[None]]] = {}

    async def run(self, lane: Lane, function: Callable[..., T], *args: Any) -> T:
        """Raises `Busy` if no turn comes in time."""
        try:
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                await self._wait_for_turn(lane)
        except TimeoutError:
            raise Busy("requests") from None
        return await self._start(lane, function, *args)

    async def resume(self, lane: Lane, function: Callable[..., T], *args: Any) -> T:
        """For work that has begun, and so can no longer be refused."""
        await self._wait_for_turn(lane)
        return await self._start(lane, function, *args)

    def _start(self, lane: Lane, function: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
        running = asyncio.get_running_loop().run_in_executor(self._pool, function, *args)
        running.add_done_callback(lambda _: self._finish(lane))
        return asyncio.shield(running)  # A thread cannot be cancelled, so it counts until it ends.

    async def _wait_for_turn(self, lane: Lane) -> None:
        if lane not in self._waiting and self._has_room(lane):
            self._running[lane] += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(lane, deque()).append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._finish(lane)
            raise

    def _has_room(self, lane: Lane) -> bool:
        held, free = self._running[lane], THREADS - self._running.total()
        if not free or held >= _MAX_OF_OWNER[lane.work]:
            return False
        if lane.work is Work.HEAVY:
            return sum(each.work is Work.HEAVY for each in self._running) < MAX_HEAVY
        return not held or held + 1 <= free - 1

    def _finish(self, lane: Lane) -> None:
        self._running -= Counter([lane])
        while following := next(filter(self._has_room, self._waiting), None):
            turns = self._waiting.pop(following)
            if not (turn := turns.popleft()).cancelled():
                self._running[following] += 1
                turn.set_result(None)
            if turns:
                self._waiting[following] = turns  # Now behind every other lane.
        if not self._running:
            sys.setswitchinterval(_USUAL_SWITCH_INTERVAL_SECONDS)
