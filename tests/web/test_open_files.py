import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.support import provider as act
from tests.support.cast import attempts, wait_for
from tests.support.processes import CELERY, COSTLEDGER, free_port, wait_until_up
from tests.support.sdks import MESSAGES, Sdks
from tests.web.conftest import RawRequest

pytestmark = pytest.mark.skipif(not shutil.which("prlimit"), reason="prlimit is not installed")


def serve(spawn, limits):
    port = free_port()
    process = spawn.start("prlimit", f"--nofile={limits}", *COSTLEDGER, "serve", "--port", port)
    return process, wait_until_up(f"http://127.0.0.1:{port}")


def soft_limit(pid):
    return int(re.search(r"open files +(\d+)", Path(f"/proc/{pid}/limits").read_text())[1])


def test_servers_and_workers_raise_their_limit(spawn, database):
    server, _ = serve(spawn, "256:900")
    listed = Path(f"/proc/{server.pid}/task").glob("*/children")
    children = [pid for each in listed for pid in each.read_text().split()]
    assert children and {soft_limit(pid) for pid in [server.pid, *children]} == {900}
    worker = spawn.start("prlimit", "--nofile=256:900", *CELERY, "worker")
    wait_for(lambda: soft_limit(worker.pid) == 900)


def test_calls_are_refused_before_files_run_out(spawn, bot, provider, neighbour):
    _, url = serve(spawn, "400:400")  # Room for 80 calls, of which a guild gets 40.
    body = json.dumps({"model": "m", "messages": MESSAGES}).encode()
    provider.script(*[gate := act.Gate()] * 40)

    def start_call():
        request = RawRequest(url, "POST", "/v1/chat/completions", len(body), bot.headers)
        request.socket.sendall(body)
        return request

    held = [start_call() for _ in range(40)]
    wait_for(lambda: len(provider.seen) == 40)
    refusals = [start_call().reply() for _ in range(400)]
    assert {(each.status, each.headers["Retry-After"]) for each in refusals} == {(503, "1")}
    assert Sdks(url, neighbour.key).post().status_code == 200
    gate.open()
    assert {request.reply().status for request in held} == {200}
    assert Counter(attempt.outcome for attempt in attempts()) == {"success": 40}
    assert Sdks(url, bot.key).post().status_code == 200
