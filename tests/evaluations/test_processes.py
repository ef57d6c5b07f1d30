"""Real servers, real Celery workers and real Redis."""

import shutil

import pytest
import redis
from celery import Celery
from django.apps import apps
from django.conf import settings

from costledger import keyring
from tests.evaluations.conftest import comparison, ended, evaluation, submit_to
from tests.support import provider as act
from tests.support.cast import PROVIDER_SECRET, attempts, wait_for
from tests.support.processes import CELERY, free_port, start_redis
from tests.support.sdks import Sdks

SHORT_LEASE = {"COSTLEDGER_EVALUATION_LEASE_SECONDS": "1"}
TEXT = "a private message 8842"


def test_workers_on_redis(redis_url, spawn, bot, provider):
    worker = spawn.start(*CELERY, "worker", **SHORT_LEASE)
    server = spawn.serve()
    provider.script(act.reply({}, 529))
    result = ended(bot, submit_to(server, bot, evaluation(comparison(verify=True))))
    assert [(a["outcome"], a["retry"], a["verification"]) for a in result["attempts"]] == [
        ("failure", 0, False),
        ("success", 1, False),
        ("success", 0, True),
    ]
    assert {attempt["correlationId"] for attempt in result["attempts"]} == {result["id"]}

    provider.reset()
    provider.script(None, gate := act.Gate())
    path = submit_to(server, bot, evaluation(comparison("First"), comparison("Second")))
    assert gate.reached.wait(30)
    spawn.kill(worker)
    spawn.start(*CELERY, "worker")
    spawn.start(*CELERY, "beat")
    result = ended(bot, path)
    assert (result["status"], result["error"], len(result["comparisons"])) == (
        "failed",
        "interrupted",
        1,
    )
    assert (len(provider.seen), attempts()[-1].outcome) == (2, "dispatching")


@pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not installed")
def test_a_worker_with_messages_in_hand_outlives_redis(spawn, database):
    def backlog(messages):
        with Celery(broker=broker.url, set_as_current=False, fixups=[]) as sender:
            for _ in range(messages):
                sender.send_task("attempts.tasks.deliver_alerts", queue="costledger")

    broker = start_redis(spawn, port := free_port())
    client = redis.Redis.from_url(broker.url)
    backlog(1500)
    worker = spawn.start(*CELERY, "worker", REDIS_URL=broker.url)
    wait_for(lambda: client.llen("costledger") < 1400)
    spawn.kill(broker)
    start_redis(spawn, port)
    backlog(1)
    wait_for(lambda: worker.poll() is not None or not client.llen("costledger"))
    assert worker.poll() is None


def test_with_no_redis_a_half_written_message_stops_nothing(spawn, bot, provider):
    (torn := keyring.data_folder("broker") / "0_torn.costledger.msg").touch()
    server = spawn.serve()
    wait_for(lambda: not torn.exists())
    assert ended(bot, submit_to(server, bot, evaluation()))["status"] == "done"
    assert "CRITICAL" not in spawn.logs()


def test_with_no_redis_a_dead_worker_is_replaced(spawn, bot, provider):
    (keyring.data_folder("broker") / "0_poison.costledger.msg").write_text("{}")
    server = spawn.serve()
    wait_for(lambda: "Unrecoverable error" in spawn.logs())
    assert ended(bot, submit_to(server, bot, evaluation()))["status"] == "done"
    server.terminate()
    assert server.wait(30) == 0


def test_with_no_redis_queued_work_survives_kill_9(spawn, bot, provider):
    server = spawn.serve(**SHORT_LEASE)
    provider.script(act.reply({}, 429, **{"retry-after": "3"}), gate := act.Gate())
    waiting = submit_to(server, bot, evaluation())
    wait_for(lambda: provider.seen and bot.get(waiting)["status"] == "queued")
    sent = submit_to(server, bot, evaluation())
    assert gate.reached.wait(30)
    spawn.kill(server)
    spawn.serve()
    assert (ended(bot, waiting)["status"], ended(bot, sent)["error"]) == ("done", "interrupted")
    assert len(provider.seen) == 3


@pytest.mark.parametrize("with_redis", [False, True])
def test_no_text_or_key_is_readable_anywhere(request, spawn, bot, provider, with_redis):
    if with_redis:
        redis_url = request.getfixturevalue("redis_url")
        spawn.start(*CELERY, "worker", COSTLEDGER_LOG_LEVEL="DEBUG")
    server = spawn.serve(COSTLEDGER_LOG_LEVEL="DEBUG")
    echo = act.reply({"detail": [{"input": TEXT, "key": PROVIDER_SECRET}]}, 422)
    provider.script(echo, echo, None, gate := act.Gate())
    Sdks(server.url, bot.key).post("/v1/systemone", state=TEXT)
    ended(bot, submit_to(server, bot, evaluation(comparison(TEXT))))
    labelled = comparison(TEXT, questions={"q": {"type": "choice", "criteria": {TEXT: None}}})
    path = submit_to(server, bot, evaluation(labelled, comparison(TEXT)))
    assert gate.reached.wait(30)
    assert bot.get(path)["comparisons"][0]["answers"]["q"]["choice"] == TEXT

    places = [spawn.logs().encode()]
    places += [str(list(model._base_manager.values_list())).encode() for model in apps.get_models()]
    places += [
        path.read_bytes()
        for path in settings.DATA_DIR.rglob("*")
        if path.is_file() and "sqlite3" not in path.name
    ]
    if with_redis:
        client = redis.Redis.from_url(redis_url)
        places += [client.get(key) for key in client.keys("costledger:evaluation:*")]
        client.config_set("rdbcompression", "no")
        places += [client.dump(key) or b"" for key in client.scan_iter()]
    for secret in (TEXT, PROVIDER_SECRET, bot.key):
        assert not any(secret.encode() in place for place in places)
