"""Real processes of costledger, Celery and Redis."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import redis
from django.conf import settings
from django.db import connection

from tests.support.cast import wait_for

ROOT = Path(__file__).parents[2]
COSTLEDGER = (sys.executable, "-m", "costledger")
CELERY = (sys.executable, "-m", "celery", "-A", "costledger")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def wait_until_up(url):
    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/healthz", timeout=30).is_success

    wait_for(answers, seconds=60)
    return url


def database_url(name=None):
    name = name or connection.settings_dict["NAME"]
    if connection.vendor == "sqlite":
        return f"sqlite:///{name}"
    return urlsplit(os.environ["TEST_DATABASE_URL"])._replace(path=f"/{name}").geturl()


def drop_database(name):
    force = " WITH (FORCE)" if connection.vendor == "postgresql" else ""
    with connection._nodb_cursor() as cursor:
        cursor.execute(f"DROP DATABASE IF EXISTS {name}{force}")


class Processes:
    """By default they share this test's database and data folder."""

    def __init__(self, folder):
        self.folder, self.env, self._started, self._databases = folder, {}, [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            self.kill(process)
        for name in self._databases:
            drop_database(name)

    def empty_database(self):
        name = f"test_scratch_{uuid.uuid4().hex[:12]}"
        if connection.vendor == "sqlite":
            return database_url(self.folder / name)
        with connection._nodb_cursor() as cursor:
            cursor.execute(f"CREATE DATABASE {name}")
        self._databases.append(name)
        return database_url(name)

    def copy_of_data_folder(self):
        """With this test's keys, and out of sight of the servers in this process."""
        shutil.copytree(settings.DATA_DIR / "keys", self.folder / "data/keys")
        return self.folder / "data"

    def environment(self, **env):
        ours = {"DATABASE_URL": database_url(), "COSTLEDGER_DATA_DIR": str(settings.DATA_DIR)}
        ours |= {"DJANGO_SETTINGS_MODULE": "costledger.settings", "PYTHONPATH": str(ROOT)}
        return {**os.environ, **ours, "DJANGO_ALLOW_ASYNC_UNSAFE": "", **self.env, **env}

    def start(self, *arguments, **env):
        log = self.folder / f"{len(self._started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [str(argument) for argument in arguments],
                env=self.environment(**env),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        self._started.append(process)
        return process

    def run(self, *arguments, stdin="", **env):
        """Run a costledger command to its end."""
        return subprocess.run(
            [*COSTLEDGER, *map(str, arguments)],
            env=self.environment(**env),
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def serve(self, *arguments, port=None, command="serve", **env):
        port = port or free_port()
        process = self.start(*COSTLEDGER, command, "--port", port, *arguments, **env)
        process.url = wait_until_up(f"http://127.0.0.1:{port}")
        return process

    def logs(self):
        return "".join(process.log.read_text() for process in self._started)

    @staticmethod
    def kill(process):
        """`kill -9`, children too."""
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def start_redis(spawn, port):
    process = spawn.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
    process.url = f"redis://127.0.0.1:{port}/0"

    def answers():
        with suppress(redis.ConnectionError):
            return redis.Redis.from_url(process.url).ping()

    wait_for(answers)
    return process


@contextmanager
def using_redis(spawn, settings):
    spawn.env["REDIS_URL"] = settings.REDIS_URL = start_redis(spawn, free_port()).url
    yield settings.REDIS_URL
