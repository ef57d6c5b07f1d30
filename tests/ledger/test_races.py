"""Each thread commits on a connection of its own, as another process would."""

import logging
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import msgspec
import pytest
import time_machine
from django.db import connection

from attempts.ledger import verification
from attempts.ledger.steps import Finalize, Record, Reserve
from attempts.ledger.transaction import commit
from attempts.ledger.writer import writer
from attempts.values.completion import Completion
from attempts.values.reservation import Reservation
from attempts.values.rows import AttemptRow, Caller
from costledger.errors import AccountingUnavailable
from guilds.directory import create_guild
from pricing.usage import Usage
from tests.support.cast import attempts, set_rate, wait_for

BOT = Caller("tea", "bot")
DONE = Completion("success", usage=Usage(100, 0))


def reserve(caller=BOT, **fields):
    return Reserve(caller=caller, item=Reservation(id=uuid.uuid4(), model="m", **fields), claim="c")


def race(work, arguments):
    def run(argument):
        try:
            return work(argument)
        finally:
            connection.close()

    with ThreadPoolExecutor(10) as pool:
        return list(pool.map(run, arguments))


def test_racing_reservations_never_exceed_the_quota(admin):
    admin.put("/limits", dailyAttempts=25)
    results = race(lambda _: commit([reserve(), reserve()]), range(40))
    assert sum(isinstance(result, AttemptRow) for pair in results for result in pair) == 25
    assert (len(attempts()), verification.verify("tea")) == (25, [])


def test_racing_finalizations_count_once_on_the_start_day(admin):
    set_rate()
    with time_machine.travel(datetime(2027, 3, 1, 23, 59, 59, 999_000, UTC), tick=False):
        [entry] = commit([reserve()])
    with time_machine.travel(datetime(2027, 3, 2, tzinfo=UTC), tick=False):
        race(lambda _: commit([Finalize(BOT, entry.uuid, DONE)]), range(20))
        [day] = admin.get("/analytics/daily?range=7d")["buckets"]
        assert (day["key"], day["successes"], day["costMicros"]) == ("2027-03-01", 1, "100")
        assert verification.verify("tea") == []


def test_writers_in_opposite_orders_neither_deadlock_nor_lose_counts(admin, caplog):
    create_guild("other", "Other", "test")
    set_rate()
    callers = [Caller("tea", "a"), Caller("tea", "b"), Caller("other", "a")]

    def write(order):
        begun = commit([reserve(caller) for _ in range(250) for caller in order])
        for start in range(0, len(begun), 3):
            commit([Finalize(c, e.uuid, DONE) for c, e in zip(order, begun[start:], strict=False)])

    with caplog.at_level(logging.WARNING):
        race(write, [callers, callers[::-1]])
    assert caplog.records == []
    assert admin.summary()["costMicros"] == str(1000 * 100)
    assert verification.verify("tea") == verification.verify("other") == []


class Stalling(msgspec.Struct):
    release: threading.Event
    caller: Caller = BOT
    id: uuid.UUID = msgspec.field(default_factory=uuid.uuid4)

    def apply(self, ledger):
        self.release.wait(10)


def test_a_step_that_crashes_does_not_take_its_shared_commit_with_it(guild):
    good = [Record(caller=BOT, item=reserve().item, completion=DONE) for _ in range(5)]
    release = threading.Event()
    with ThreadPoolExecutor(7) as pool:
        pool.submit(writer.commit, [Stalling(release)])
        wait_for(lambda: writer._in_hand)
        futures = [pool.submit(writer.commit, [step]) for step in [Stalling(None), *good]]
        wait_for(lambda: writer._inbox.qsize() >= 5 or futures[-1].done())
        release.set()
    with pytest.raises(AccountingUnavailable):
        futures[0].result()
    assert len(attempts()) == 5
