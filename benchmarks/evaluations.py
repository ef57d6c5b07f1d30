"""Queued evaluations beside empty tasks, on one Celery worker and one Redis."""

import sys
import time
import uuid

import redis
from celery import Celery
from django.conf import settings
from django.test import override_settings

from attempts.evaluations import queue
from attempts.evaluations.comparisons import Comparison, EvaluationRequest, Question
from attempts.evaluations.models import Evaluation
from benchmarks import scene
from benchmarks.rig import CELERY, kill, wait_until
from benchmarks.scene import in_turns, report
from costledger.celery import app
from costledger.runtime import caches
from guilds import access, keys

JOBS = 4000


def drain_rate(worker, remaining):
    """Jobs a second, from the first that a new worker finishes to the last."""
    before = wait_until(lambda: (left := remaining()) < JOBS and left)
    started = time.perf_counter()
    while remaining():
        time.sleep(0.05)
    rate = before / (time.perf_counter() - started)
    kill(worker)
    return rate


def versus_bare_celery(rig, options):
    broker, digest = rig.redis(), keys.digest(scene.add_guild("queue", credentials=["jev"]))
    client, principal = (
        redis.Redis.from_url(broker.url),
        access.principal_for_key(keys.find_key(digest), "queue"),
    )
    questions = {"scam": Question("noul", "Is this post a scam?")}

    def ours():
        client.flushall()
        for number in range(JOBS):
            request = EvaluationRequest(
                uuid.uuid4(), "m", [Comparison(f"Post {number}", questions)]
            )
            queue.submit(principal, digest, request)
        unfinished = Evaluation.across_guilds.filter(priority=0, due_at__isnull=False)
        rate = drain_rate(rig.start(*CELERY, "worker", REDIS_URL=broker.url), unfinished.count)
        assert not Evaluation.objects.of("queue").exclude(status="done").exists()
        return rate

    def bare():
        client.flushall()
        sender = Celery(broker=broker.url, set_as_current=False, fixups=[])
        for _ in range(JOBS):
            sender.send_task("empty")
        command = (
            sys.executable,
            "-m",
            "celery",
            "-A",
            "benchmarks.bare_celery",
            "-b",
            broker.url,
            "worker",
        )
        return drain_rate(rig.start(*command), lambda: client.llen("celery"))

    app.conf.broker_url = broker.url
    cache = caches.configuration(broker.url, settings.REDIS_TIMEOUTS, settings.DATA_DIR)
    with override_settings(REDIS_URL=broker.url, CACHES=cache):
        report(
            "Evaluations, beside bare Celery's empty tasks",
            *in_turns(ours, bare),
            "a second",
            "0.33 or more",
        )
    kill(broker)
