"""A quiet guild's p99 beside a guild that misbehaves, and alone."""

import json
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection

import httpx
from django.db import connection

from attempts.ledger.steps import Record
from attempts.ledger.transaction import commit
from attempts.values.completion import Completion
from attempts.values.reservation import Reservation
from attempts.values.rows import Caller
from benchmarks import scene
from benchmarks.gateway import PATH, chat
from benchmarks.reads import operator_client
from benchmarks.rig import kill
from benchmarks.scene import report
from guilds import providers
from guilds.changes import locked
from pricing.usage import Usage

ROWS = 100_000
GIVE_UP_SECONDS = 10


def usage_report():
    usage = {"inputTokens": 10, "outputTokens": 1}
    return {
        "items": [{"id": str(uuid.uuid4()), "model": "m", "outcome": "success", "usage": usage}]
    }


QUIET_REQUESTS = {
    "gateway call": (PATH, chat),
    "`/attempts/record`": ("/api/g/quiet/attempts/record", usage_report),
}


def p99s_ms(server, key, seconds):
    """One request at a time. One that is never answered counts as long as it was waited for."""
    times, end = {name: [] for name in QUIET_REQUESTS}, time.monotonic() + seconds
    with closing(HTTPConnection(server.url[len("http://") :], timeout=GIVE_UP_SECONDS)) as client:
        while time.monotonic() < end:
            for name, (path, body) in QUIET_REQUESTS.items():
                times[name].append(
                    1000 * scene.seconds_of(partial(post, client, path, body(), key))
                )
    return [sorted(each)[len(each) * 99 // 100] for each in times.values()]


def post(client, path, body, key):
    try:
        client.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {key}"})
        reply = client.getresponse()
        text = reply.read()
        assert reply.status == 200, text
    except TimeoutError:
        client.close()


def fill(guild_id, task_of):
    def step(number):
        item = Reservation(id=uuid.uuid4(), model="m", task=task_of(number))
        ending = Completion("success", usage=Usage(100, 40))
        return Record(caller=Caller(guild_id, "bot"), item=item, completion=ending)

    for first in range(0, ROWS, 5000):
        commit([step(number) for number in range(first, first + 5000)])


class Neighbours:
    """Each method misbehaves towards `server` for as long as it is entered."""

    def __init__(self, rig):
        self.rig, self.server = rig, None
        self.keys = {name: scene.add_guild(name) for name in ("locked", "flood", "csv", "labels")}
        for name, protocol, path in (("hung", "openai", "/v1"), ("hung-jev", "jev", "")):
            url = f"{rig.provider.url}/delay=600{path}"
            providers.save_provider(name, protocol, url, "benchmark", new=False)
        self.keys["hung"] = scene.add_guild("hung", credentials=["hung", "hung-jev"])
        fill("csv", lambda number: None)
        fill("labels", lambda number: f"task-{number}")
        scene.set_limits("labels", "bot", in_flight=1000)
        scene.analyze()

    def _load(self, guild_id, connections, path=PATH, body=None):
        headers = {"Authorization": f"Bearer {self.keys[guild_id]}"}
        return self.rig.loading(self.server.url + path, connections, headers, body)

    @contextmanager
    def locked_row(self):
        with (
            locked("locked"),
            self._load("locked", 16, body=chat()),
            self._load("locked", 32, "/api/g/locked/attempts/record", usage_report()),
        ):
            yield

    @contextmanager
    def hung_provider(self):
        comparison = {"state": "A post", "questions": {"q": {"type": "noul", "instructions": "?"}}}
        with httpx.Client(headers={"Authorization": f"Bearer {self.keys['hung']}"}) as client:
            for _ in range(100):
                body = {"id": str(uuid.uuid4()), "model": "m", "comparisons": [comparison]}
                client.post(
                    f"{self.server.url}/api/g/hung/evaluations", json=body
                ).raise_for_status()
        with self._load("hung", 200, body=chat()):
            yield

    def downloads(self, count):
        cookie = f"sessionid={operator_client(self.server).cookies['sessionid']}"
        return self.rig.loading(f"{self.server.url}/g/csv/attempts.csv", count, {"Cookie": cookie})

    def exports(self):
        return self._load("csv", 12, "/api/g/csv/analytics/export?limit=10000")

    def flood(self):
        return self._load("flood", 256, body=chat())

    def breakdowns(self):
        return self._load("labels", 12, "/api/g/labels/analytics/breakdown?group=task")

    def in_flight_limit(self):
        return self._load("labels", 8, body=chat())

    def by_description(self):
        return {
            "one CSV download": partial(self.downloads, 1),
            "twelve CSV downloads": partial(self.downloads, 12),
            "twelve exports of 10,000 rows": self.exports,
            f"twelve breakdowns of {ROWS:,} labels": self.breakdowns,
            f"{ROWS:,} labels and an `inFlight` limit": self.in_flight_limit,
            "a flood of 256 connections": self.flood,
            # SQLite has one lock for all guilds.
            **({} if connection.vendor == "sqlite" else {"a locked guild": self.locked_row}),
            "a hung provider": self.hung_provider,  # Last, as its evaluations outlive the server.
        }


def quiet_beside_noisy(rig, options):
    key, neighbours = scene.add_guild("quiet"), Neighbours(rig)
    for description, misbehave in neighbours.by_description().items():
        with ExitStack() as turn:
            server = neighbours.server = rig.serve()
            turn.callback(kill, server)
            p99s_ms(server, key, 0.5)
            alone = p99s_ms(server, key, options.seconds)
            turn.enter_context(misbehave())
            time.sleep(1)
            beside = p99s_ms(server, key, options.seconds)
        for name, *figures in zip(QUIET_REQUESTS, beside, alone, strict=True):
            what = f"p99 of a quiet guild's {name} with {description}, beside alone"
            report(what, *figures, "ms", "5 or less, or 50 ms")
