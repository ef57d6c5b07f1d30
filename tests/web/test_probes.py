import threading
from unittest.mock import patch

import httpx
from django.db import OperationalError

from attempts.intake.gateway import app
from costledger import asgi
from costledger.http.threads import THREADS

DOWN = (503, {"status": "down", "database": "down"})


def probe(server, path):
    reply = httpx.get(server + path, headers={"Host": "10.1.2.3:8000"}, timeout=30)
    assert reply.headers["Cache-Control"] == "no-store"
    return reply.status_code, reply.json()


def test_probes_answer_any_host_while_every_thread_is_busy(server):
    done = threading.Event()
    for _ in range(THREADS):
        asgi._site._threads._pool.submit(done.wait, 60)
    try:
        assert probe(server, "/healthz") == (200, {"status": "ok"})
        assert probe(server, "/readyz") == (200, {"status": "ok", "database": "ok"})
    finally:
        done.set()
    assert httpx.get(f"{server}/api/docs", headers={"Host": "10.1.2.3"}).status_code == 400


def test_a_database_that_fails_is_down(server):
    with patch.object(app, "count_readiness_probe", side_effect=OperationalError):
        assert probe(server, "/readyz") == DOWN
        assert probe(server, "/healthz")[0] == 200


def test_a_database_that_is_silent_is_down(server):
    done = threading.Event()
    with (
        patch.object(app, "count_readiness_probe", lambda: done.wait(60)),
        patch.object(app, "READY_TIMEOUT_SECONDS", 0.05),
    ):
        assert probe(server, "/readyz") == DOWN
    done.set()
