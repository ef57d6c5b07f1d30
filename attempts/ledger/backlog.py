"""What is waiting for the writer, and whose turn it is. Only the writer's thread touches it."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from attempts.ledger.transaction import Result, Step

MAX_STEPS_PER_COMMIT = 2000
# A guild's share of a commit while others are calling too. Each answer also costs the event loop
# its time, so a flood that is let through in small groups cannot crowd the others out there.
SHARED_JOBS_PER_COMMIT = 16
SHARED_STEPS_PER_COMMIT = 256
RECENT_SECONDS = 2
# A job that has failed so often may be the cause, and is tried without any other.
TRIES_BEFORE_ALONE = 6


@dataclass(eq=False, slots=True)
class Job:
    """Steps of one guild, committed together."""

    steps: Sequence[Step]
    wake: Callable[[], object] = lambda: None
    insists: bool = False  # Is tried until it commits, whether or not anyone still waits.
    results: list[Result] | None = None
    is_over: bool = False  # Committed, refused or given up.
    may_be_committed: bool = False  # A commit can succeed and lose its acknowledgement.
    failures: int = 0
    since: float = field(default_factory=time.monotonic)

    @property
    def guild_id(self) -> str:
        return self.steps[0].caller.guild_id


@dataclass(slots=True)
class _Lane:
    results: deque[Job] = field(default_factory=deque)
    new_work: deque[Job] = field(default_factory=deque)
    failed: list[Job] = field(default_factory=list)
    ready_at: float = 0

    def queue_for(self, job: Job) -> deque[Job]:
        return self.results if job.insists else self.new_work

    def take_fresh(self, max_jobs: float, max_steps: int) -> list[Job]:
        """Results go first: they end calls, where new work only adds to them."""
        jobs: list[Job] = []
        while (waiting := self.results or self.new_work) and len(jobs) < max_jobs and max_steps > 0:
            if not (job := waiting.popleft()).is_over:
                jobs.append(job)
                max_steps -= len(job.steps)
        return jobs

    def take_failed(self) -> list[Job]:
        """Those that have failed least, so that none is held back by an older one's fault."""
        waiting = sorted((job for job in self.failed if not job.is_over), key=lambda j: j.failures)
        fewest = waiting[0].failures if waiting else 0
        count = sum(job.failures == fewest for job in waiting) if fewest < TRIES_BEFORE_ALONE else 1
        self.failed = waiting[count:]
        return waiting[:count]


class Backlog:
    def __init__(self) -> None:
        self._lanes: dict[str, _Lane] = {}  # In the order of their turns.
        self._last_guild, self._shared_until = "", 0.0

    def add(self, job: Job) -> None:
        if job.guild_id != self._last_guild:
            if self._last_guild:
                self._shared_until = job.since + RECENT_SECONDS
            self._last_guild = job.guild_id
        self._lane(job.guild_id).queue_for(job).append(job)

    def put_back(self, jobs: Sequence[Job], rest_seconds: float) -> None:
        """Their guilds wait so long, and nobody else does."""
        ready_at = time.monotonic() + rest_seconds
        for job in reversed(jobs):
            lane = self._lane(job.guild_id)
            lane.ready_at = ready_at
            if job.failures:
                lane.failed.append(job)
            else:
                lane.queue_for(job).appendleft(job)

    def seconds_until_ready(self) -> float:
        soonest = min((lane.ready_at for lane in self._lanes.values()), default=math.inf)
        return max(soonest - time.monotonic(), 0)

    def take(self) -> list[list[Job]]:
        """The next commits: one for all guilds' fresh jobs, and one for a guild's failed ones."""
        now = time.monotonic()
        is_shared = now < self._shared_until
        share = (SHARED_JOBS_PER_COMMIT, SHARED_STEPS_PER_COMMIT)
        fresh: list[Job] = []
        failed: list[Job] = []
        room = MAX_STEPS_PER_COMMIT
        for guild_id, lane in list(self._lanes.items()):
            if lane.ready_at > now or room <= 0:
                continue
            jobs = lane.take_fresh(*share) if is_shared else lane.take_fresh(math.inf, room)
            room -= count_steps(jobs)
            fresh += jobs
            retries = lane.take_failed() if lane.failed and not failed else []
            failed += retries
            if jobs or retries or not lane.failed:
                del self._lanes[guild_id]
                if lane.results or lane.new_work or lane.failed:
                    self._lanes[guild_id] = lane
        return [jobs for jobs in (fresh, failed) if jobs]

    def _lane(self, guild_id: str) -> _Lane:
        return self._lanes.get(guild_id) or self._lanes.setdefault(guild_id, _Lane())


def count_steps(jobs: Iterable[Job]) -> int:
    return sum(len(job.steps) for job in jobs)
