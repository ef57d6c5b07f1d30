"""Redis under SIGSTOP: it accepts connections, and answers nothing."""

import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import httpx
import pytest
import redis
from django.core.cache import cache

from attempts.evaluations import store
from attempts.evaluations.models import Evaluation
from costledger.runtime import caches
from tests.evaluations.conftest import ended, evaluation, submit_to
from tests.support import provider as act
from tests.support.cast import call, wait_for
from tests.support.processes import CELERY


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def store_answers():
    try:
        return store.get(["nothing"]) == {}
    except store.StoreUnavailable:
        return False


def test_four_threads_wait_and_the_rest_are_refused(redis_server, settings):
    never = {"socket_timeout": 600, "socket_connect_timeout": 600}
    settings.CACHES = caches.configuration(redis_server.url, never, settings.DATA_DIR)
    with ThreadPoolExecutor(12) as threads, frozen(redis_server):
        reads = [threads.submit(store_answers) for _ in range(200)]
        wait_for(lambda: sum(read.done() for read in reads) == 196)
    assert Counter(read.result() for read in reads) == {False: 196, True: 4}
    wait_for(store_answers)


def test_after_one_timeout_no_caller_reaches_redis_until_it_answers(redis_server):
    with frozen(redis_server):
        assert not store_answers()
        with patch("django.core.cache.backends.redis.RedisCacheClient.get_client") as get_client:
            assert not store_answers()
            with pytest.raises(redis.TimeoutError):
                cache.add("flag", 1)
        assert not get_client.called
    wait_for(store_answers)


def test_a_server_refuses_only_what_needs_redis(redis_server, spawn, bot, admin, provider):
    server = spawn.serve()
    path = submit_to(server, bot, evaluation())
    client = httpx.Client(base_url=server.url, timeout=30)
    token = client.get("/accounts/login/").cookies["csrftoken"]
    sign_in = {"login": "alice", "password": "wrong", "csrfmiddlewaretoken": token}

    def api(method, route, body=None, key=bot):
        return client.request(method, f"/api/g/tea{route}", json=body, headers=key.headers)

    requests = {
        "submit": lambda: api("POST", "/evaluations", evaluation()).status_code,
        "poll": lambda: api("GET", path).json()["error"],
        "sign in": lambda: client.post("/accounts/login/", data=sign_in).status_code,
        "record": lambda: api("POST", "/attempts/record", {"items": [call()]}).status_code,
        "report": lambda: api("GET", "/analytics/summary", key=admin).status_code,
        "alive": lambda: client.get("/healthz").status_code,
        "ready": lambda: client.get("/readyz").raise_for_status().json()["redis"],
    }
    with ThreadPoolExecutor(48) as threads, frozen(redis_server):
        answers = Counter(threads.map(lambda name: (name, requests[name]()), [*requests] * 60))
    assert answers == {
        ("submit", 503): 60,
        ("poll", "queue_unavailable"): 60,
        ("sign in", 503): 60,
        ("record", 200): 60,
        ("report", 200): 60,
        ("alive", 200): 60,
        ("ready", "down"): 60,
    }
    wait_for(lambda: requests["ready"]() == "ok")
    assert [requests[name]() for name in ("submit", "poll", "sign in")] == [202, None, 200]
    assert Evaluation.objects.of("tea").count() == 2


def test_a_submission_survives_a_broker_that_takes_no_message(redis_server, spawn, bot, provider):
    server = spawn.serve()
    client = redis.Redis.from_url(redis_server.url)
    client.set("costledger", "not a list")  # The store works, and the queue does not.
    assert bot.get(submit_to(server, bot, evaluation()))["status"] == "queued"
    assert "The broker did not answer" in spawn.logs()


def test_a_worker_keeps_its_answers_until_redis_thaws(redis_server, spawn, bot, provider):
    worker = spawn.start(*CELERY, "worker", COSTLEDGER_EVALUATION_LEASE_SECONDS="3")
    spawn.start(*CELERY, "beat")
    server = spawn.serve()
    provider.script(gate := act.Gate())
    path = submit_to(server, bot, evaluation())
    assert gate.reached.wait(30)
    with frozen(redis_server):
        gate.open()
        wait_for(lambda: worker.log.read_text().count("Evaluations wait for storage") > 8)
    result = ended(bot, path)
    assert (result["status"], len(result["comparisons"]), len(provider.seen)) == ("done", 1, 1)

    # Only the scheduler brings an evaluation back after a long wait.
    provider.script(act.reply({}, 429, **{"retry-after": "3"}))
    assert ended(bot, submit_to(server, bot, evaluation()))["status"] == "done"
