"""No guild's slow provider or backlog keeps another's work from running."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from attempts.alerts.delivery import raise_event
from attempts.evaluations import leases, queue, slots
from attempts.evaluations.models import Evaluation
from attempts.evaluations.slots import Slots
from attempts.evaluations.worker import run_due_evaluations
from attempts.ledger.models import Attempt
from attempts.limits.models import Event
from costledger.celery import one_at_a_time
from guilds.directory import create_guild
from tests.evaluations.conftest import ended, evaluation, submit_to
from tests.support import provider as act
from tests.support.cast import Api, connect_providers, wait_for
from tests.support.processes import CELERY


@pytest.fixture
def noisy(provider):
    create_guild("noisy", "Noisy", "test")
    connect_providers("noisy", provider)
    return Api.with_new_key("noisy", "client")


def queue_up(bot, count=1):
    with patch.object(queue, "wake_a_worker"):
        ids = [bot.ok("POST", "/evaluations", evaluation())["id"] for _ in range(count)]
    return f"/evaluations/{ids[-1]}"


def statuses(guild_id):
    return Counter(Evaluation.objects.of(guild_id).values_list("status", flat=True))


def fill(free, guild_id, payload_bytes):
    taken = 0
    while free.has_room_for(guild_id):
        free.occupy(guild_id, payload_bytes)
        taken += 1
    return taken


@pytest.mark.parametrize(("size", "shares"), [(1, [1024, 512, 256]), (2**20, [128, 64, 32])])
def test_each_guild_gets_half_of_what_is_free(size, shares):
    free = Slots([])
    assert [fill(free, guild_id, size) for guild_id in "abc"] == shares


def test_guilds_take_turns_whatever_their_backlog(noisy, bot):
    queue_up(noisy, 10)
    queue_up(bot, 2)
    with patch.object(leases, "BATCH_EVALUATIONS", 5):
        chosen, more = leases.next_in_turn([])
    guilds = [Evaluation.across_guilds.get(pk=pk).guild_id for pk in chosen]
    assert (guilds, more) == (["noisy", "tea", "noisy", "tea", "noisy"], True)


def test_a_hung_provider_holds_half_the_slots_and_one_thread(noisy, bot, provider):
    provider.script(*[gate := act.Gate()] * 4)
    queue_up(noisy, 12)
    with patch.object(slots, "MAX_EVALUATIONS", 8), ThreadPoolExecutor(1) as thread:
        running = thread.submit(run_due_evaluations)
        wait_for(lambda: len(provider.seen) == 4)
        path = queue_up(bot, 20)
        run_due_evaluations()  # It only tells the other thread.
        wait_for(lambda: statuses("tea") == {"done": 20})
        assert (bot.get(path)["error"], statuses("noisy")) == (None, {"running": 4, "queued": 8})
        gate.open()
        running.result()
    assert statuses("noisy") == {"done": 12}


@pytest.mark.parametrize("with_redis", [False, True])
def test_other_work_goes_on_beside_a_hung_provider(
    request, spawn, noisy, bot, provider, with_redis
):
    if with_redis:
        request.getfixturevalue("redis_url")
        spawn.start(*CELERY, "worker")
        spawn.start(*CELERY, "beat")
    server = spawn.serve()
    provider.script(*[gate := act.Gate()] * 20)
    for sent in range(1, 21):  # One at a time, so that each comes with a message of its own.
        submit_to(server, noisy, evaluation())
        wait_for(lambda sent=sent: len(provider.seen) == sent)
    raise_event("tea", "a", "Full.")
    assert ended(bot, submit_to(server, bot, evaluation()))["status"] == "done"
    wait_for(lambda: Event.objects.of("tea").get().delivery == "no_channel")
    assert statuses("noisy") == {"running": 20}
    gate.open()
    wait_for(lambda: statuses("noisy") == {"done": 20})


def test_a_stopping_worker_finishes_its_work_and_takes_no_more(redis_url, spawn, bot, provider):
    provider.script(gate := act.Gate())
    queue_up(bot)
    worker = spawn.start(*CELERY, "worker")
    server = spawn.serve()
    spawn.start(*CELERY, "beat")
    assert gate.reached.wait(30)
    worker.terminate()
    wait_for(lambda: "Warm shutdown" in worker.log.read_text())
    submit_to(server, bot, evaluation())
    gate.open()
    assert (worker.wait(30), statuses("tea")) == (0, {"done": 1, "queued": 1})


def test_two_workers_send_each_evaluation_once(redis_url, spawn, noisy, bot, provider):
    queue_up(noisy, 300), queue_up(bot, 20)
    for role in ("worker", "worker", "beat"):
        spawn.start(*CELERY, role)
    wait_for(lambda: not Evaluation.across_guilds.exclude(due_at=None).exists(), seconds=60)
    assert (statuses("noisy"), statuses("tea")) == ({"done": 300}, {"done": 20})
    assert len(provider.seen) == Attempt.across_guilds.count() == 320


def test_a_task_that_is_still_running_is_skipped():
    runs, release = [], threading.Event()
    task = one_at_a_time(lambda: (runs.append(1), release.wait(30)))
    with ThreadPoolExecutor(1) as thread:
        thread.submit(task)
        wait_for(lambda: runs)
        task()
        assert len(runs) == 1
        release.set()
    task()
    assert len(runs) == 2
