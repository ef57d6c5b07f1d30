"""Counters that are gathered in memory and added to the database about once a second."""

import bisect
import collections
import math
import time

import msgspec
from django.db import Error as DatabaseError
from django.db import connection

from costledger.db.bulk import BulkTable
from costledger.models import Counter

FLUSH_SECONDS = 1
COMMIT_BUCKETS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, float("inf"))


class _Increment(msgspec.Struct):
    name: str
    value: int


_COUNTERS = BulkTable(Counter, _Increment, key=("name",))


def commit_bucket_name(upper_bound: float) -> str:
    return f"commits_up_to_{upper_bound}"


class Recorder:
    """For use by one thread. What cannot be saved now is kept until the database is back."""

    def __init__(self) -> None:
        self._unsaved: collections.Counter[str] = collections.Counter()
        self._due = 0.0

    def add(self, name: str, amount: int) -> None:
        if not self._unsaved:
            self._due = time.monotonic() + FLUSH_SECONDS
        self._unsaved[name] += amount

    def observe_commit(self, seconds: float) -> None:
        bound = COMMIT_BUCKETS_SECONDS[bisect.bisect_left(COMMIT_BUCKETS_SECONDS, seconds)]
        self.add(commit_bucket_name(bound), 1)
        self.add("commit_microseconds", round(seconds * 1e6))

    def seconds_until_flush(self) -> float:
        return max(self._due - time.monotonic(), 0) if self._unsaved else math.inf

    def flush_if_due(self) -> None:
        if self.seconds_until_flush() != 0:
            return
        try:
            _COUNTERS.add([_Increment(*pair) for pair in sorted(self._unsaved.items())], ("value",))
            self._unsaved.clear()
        except DatabaseError:
            connection.close()
            self._due = time.monotonic() + FLUSH_SECONDS


def count_readiness_probe() -> None:
    """A real write, because a database that is full or read-only still answers reads."""
    _COUNTERS.add([_Increment("readiness_probes", 1)], ("value",))
