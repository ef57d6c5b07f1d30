"""A lock on one guild delays that guild alone."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from django.db import transaction

from attempts.ledger import verification
from attempts.ledger.backlog import SHARED_JOBS_PER_COMMIT, Backlog, Job
from attempts.ledger.models import Attempt
from attempts.ledger.steps import Finalize, Record
from attempts.ledger.writer import writer
from attempts.values.rows import Caller
from guilds.directory import create_guild
from guilds.models import HOUSE
from tests.ledger.test_races import BOT, DONE, reserve
from tests.support.cast import attempts, command, wait_for
from tests.support.outages import lock_held, needs_a_server

OTHER = Caller("other", "bot")
PAID_FOR = Caller("tea", "service:fleet", operator_paid=True)


@pytest.fixture
def pool(guild):
    create_guild("other", "Other", "test")
    with ThreadPoolExecutor(8) as threads:
        yield threads


def record(caller):
    return writer.commit([Record(caller=caller, item=reserve().item, completion=DONE)])[0]


@needs_a_server
def test_only_the_locked_guild_waits(pool):
    with lock_held("tea"):
        waiting = [pool.submit(record, BOT) for _ in range(4)]
        assert {record(OTHER).outcome for _ in range(50)} == {"success"}
        assert not any(each.done() for each in waiting)
    assert [each.result().outcome for each in waiting] == ["success"] * 4
    assert verification.verify("tea") == verification.verify("other") == []


@needs_a_server
def test_a_locked_attempt_does_not_fail_another_guilds_calls(pool):
    [begun] = writer.commit([reserve()])
    job = Job([Finalize(BOT, begun.uuid, DONE)], insists=True)
    with transaction.atomic():
        Attempt.objects.of("tea").select_for_update().get(uuid=begun.uuid)
        writer.submit(job)
        wait_for(lambda: record(OTHER) and job.failures >= 2)
        assert not writer.is_failing
    wait_for(lambda: attempts()[0].outcome == "success")


@needs_a_server
def test_the_house_is_locked_only_for_the_deployments_caps(pool):
    with lock_held(HOUSE):
        assert record(PAID_FOR).outcome == "success"
    command("limits", "--house", "--set", '{"dailyAttempts": 5}')
    with lock_held(HOUSE):
        waiting = pool.submit(record, PAID_FOR)
        assert record(OTHER).outcome == "success"
        assert not wait([waiting], timeout=0.2).done
    assert waiting.result().outcome == "success"


PAUSES_WITH_THE_LOCK = """
import os, signal, django
django.setup()
from attempts.ledger.transaction import LedgerTransaction
from attempts.values.rows import Caller
from costledger.db import bulk, patience
patience.adopt(patience.WRITER._replace(idle_in_transaction=1))
with bulk.transaction():
    LedgerTransaction([Caller("tea")], uuid=[])
    print("locked", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
"""


@needs_a_server
def test_a_paused_processs_lock_ends_by_itself(guild, spawn):
    paused = spawn.start(sys.executable, "-c", PAUSES_WITH_THE_LOCK)
    assert os.WSTOPSIG(os.waitpid(paused.pid, os.WUNTRACED)[1]) == signal.SIGSTOP
    assert paused.log.read_text() == "locked\n"
    assert record(BOT).outcome == "success"


def job_of(caller, **fields):
    return Job([reserve(caller)], **fields)


def test_a_flood_gets_only_its_share_of_a_commit_while_another_guild_calls():
    backlog = Backlog()
    flood, quiet = [job_of(BOT) for _ in range(256)], job_of(OTHER)
    for job in flood:
        backlog.add(job)
    assert backlog.take() == [flood]
    for job in [*flood, quiet]:
        backlog.add(job)
    assert backlog.take() == [[*flood[:SHARED_JOBS_PER_COMMIT], quiet]]


def test_results_go_before_new_work_and_each_in_the_order_of_its_coming():
    backlog = Backlog()
    jobs = [job_of(BOT, insists=n % 2 == 1) for n in range(4)]
    for job in jobs:
        backlog.add(job)
    assert backlog.take() == [[jobs[1], jobs[3], jobs[0], jobs[2]]]


def test_a_job_that_keeps_failing_is_kept_apart():
    backlog = Backlog()
    stuck, unlucky, fresh = job_of(BOT, failures=9), job_of(BOT, failures=1), job_of(BOT)
    backlog.put_back([stuck, unlucky], 0)
    backlog.add(fresh)
    assert [backlog.take(), backlog.take(), backlog.take()] == [[[fresh], [unlucky]], [[stuck]], []]
