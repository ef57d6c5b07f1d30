"""A scratch deployment on loopback: its database, its processes, and load against them."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx

COSTLEDGER = (sys.executable, "-m", "costledger")
CELERY = (sys.executable, "-m", "celery", "-A", "costledger")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, OSError):
            if result := condition():
                return result
        time.sleep(0.02)
    raise TimeoutError


def _administer(server_url, statement):
    url = urlsplit(server_url)
    if url.scheme.startswith("postgres"):
        import psycopg

        with psycopg.connect(url._replace(path="/postgres").geturl(), autocommit=True) as db:
            db.execute(statement)
    else:
        import MySQLdb

        login = {"user": url.username, "password": url.password or "", "port": url.port or 3306}
        with MySQLdb.connect(host=url.hostname, **login) as db:
            db.cursor().execute(statement.removesuffix(" WITH (FORCE)"))


class Rig(ExitStack):
    """`server_url` names a PostgreSQL or MySQL server, or is empty for SQLite."""

    def __init__(self, server_url):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="costledger-")))
        self.server_url = server_url

    def set_up(self):
        """Point this process, and those that it starts, at a new database."""
        database_url = ""
        if self.server_url:
            name = f"scratch_{uuid.uuid4().hex[:12]}"
            _administer(self.server_url, f"CREATE DATABASE {name}")
            self.callback(_administer, self.server_url, f"DROP DATABASE {name} WITH (FORCE)")
            database_url = urlsplit(self.server_url)._replace(path=f"/{name}").geturl()
        for name in [name for name in os.environ if name.startswith("COSTLEDGER_")]:
            del os.environ[name]
        os.environ.update(
            DATABASE_URL=database_url,
            REDIS_URL="",
            COSTLEDGER_DATA_DIR=str(self.folder / "data"),
            DJANGO_SETTINGS_MODULE="costledger.settings",
            PYTHONPATH=str(Path(__file__).parents[1]),
        )
        os.chdir(self.folder)  # Away from any .env file.
        import django

        django.setup()
        from django.db import connections

        self.callback(connections.close_all)
        subprocess.run([*COSTLEDGER, "migrate", "-v0"], check=True)

    def start(self, *arguments, **env):
        with (self.folder / "processes.log").open("a") as log:
            process = subprocess.Popen(
                [str(argument) for argument in arguments],
                env={**os.environ, **env},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.callback(kill, process)
        return process

    def listening(self, *arguments, port, path="/healthz", **env):
        process = self.start(*arguments, **env)
        process.url = f"http://127.0.0.1:{port}"
        wait_until(lambda: httpx.get(process.url + path, timeout=60))
        return process

    def serve(self, port=None, **env):
        port = port or free_port()
        return self.listening(*COSTLEDGER, "serve", "--port", port, port=port, **env)

    def sandbox(self):
        port = free_port()
        return self.listening(sys.executable, "-m", "attempts.sandbox", port, port=port)

    @contextmanager
    def loading(self, url, connections, headers, body=None):
        """Keep requests in flight in the background, whatever the answers. With a body, POSTs."""
        options = [f"-H{name}: {value}" for name, value in headers.items()]
        if body is not None:
            script = self.folder / f"{uuid.uuid4().hex}.lua"
            script.write_text(f'wrk.method, wrk.body = "POST", [==[{json.dumps(body)}]==]')
            options += ["-s", script]
        process = self.start("wrk", "-t1", f"-c{connections}", "-d1h", *options, url)
        try:
            yield
        finally:
            kill(process)

    def redis(self, port=None):
        port = port or free_port()
        process = self.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
        wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() or True)
        process.url = f"redis://127.0.0.1:{port}/0"
        return process


def kill(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def children_of(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for listed in tasks for pid in listed.read_text().split()]


def resident_mb(pid, measure="VmRSS"):
    return int(re.search(rf"{measure}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def web_process_mb(server):
    return max(map(resident_mb, children_of(server)))


class Load(NamedTuple):
    per_second: float
    median_ms: float


class Upload(NamedTuple):
    content: bytes
    content_type: str

    @classmethod
    def of(cls, body):
        return body if isinstance(body, cls) else cls(json.dumps(body).encode(), "application/json")


_WRK_SCRIPT = """
local keys, requests, turn = {{{keys}}}, {{}}, 0
function init()
  local body = io.open("{body_file}", "rb"):read("*a")
  for index, key in ipairs(keys) do
    local headers = {{["Authorization"] = "Bearer " .. key, ["Content-Type"] = "{content_type}"}}
    requests[index] = wrk.format("POST", nil, headers, body)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local e = summary.errors
  io.write(string.format("RESULT %d %d %d %d\\n", summary.requests, summary.duration,
    latency:percentile(50), e.connect + e.read + e.write + e.status))
end
"""


def load(url, keys, body, connections, seconds, may_fail=0):
    """Keep `connections` POSTs in flight with wrk, taking the keys in turn."""
    content, content_type = Upload.of(body)
    with tempfile.TemporaryDirectory() as folder:
        script, body_file = Path(folder, "load.lua"), Path(folder, "body")
        body_file.write_bytes(content)
        listed = json.dumps(keys)[1:-1]
        script.write_text(
            _WRK_SCRIPT.format(keys=listed, body_file=body_file, content_type=content_type)
        )
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s", "-s", script]
        output = subprocess.run(["wrk", *options, url], capture_output=True, text=True, check=True)
    calls, microseconds, median, errors = map(int, output.stdout.split("RESULT")[1].split())
    if errors > may_fail * calls:
        raise RuntimeError(f"{errors} of {calls} calls to {url} failed")
    return Load(calls / microseconds * 1e6, median / 1000)
