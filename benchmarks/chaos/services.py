"""The processes under test. Only one that was killed is started again, as a supervisor would."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.rig import CELERY, children_of, free_port, kill, resident_mb, wait_until

SETTINGS = {"COSTLEDGER_CALL_DEADLINE_SECONDS": "2", "COSTLEDGER_EVALUATION_LEASE_SECONDS": "5"}


class Postgres:
    def __init__(self, rig):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._rig, self._bin, self._port = rig, Path(found).resolve().parent, str(free_port())
        self._data = rig.folder / "postgres"
        self._data.mkdir(mode=0o700)
        self._as = {"cwd": "/", "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self._as["user"] = "postgres"
            rig.folder.chmod(0o711)
            shutil.chown(self._data, "postgres")
        options = ["-D", self._data, "--auth=trust", "--username=postgres", "--encoding=UTF8"]
        subprocess.run([self._bin / "initdb", *options], check=True, **self._as)
        self.url = f"postgres://postgres@127.0.0.1:{self._port}"
        self.start()
        rig.callback(self.kill)

    def start(self):
        def is_ready():
            # It exits at once while a killed predecessor still holds its shared memory.
            if self._process is None or self._process.poll() is not None:
                options = ["-D", self._data, "-p", self._port, "-k", self._data, "-h", "127.0.0.1"]
                self._process = subprocess.Popen([self._bin / "postgres", *options], **self._as)
            return not subprocess.run(
                [self._bin / "pg_isready", "-h", "127.0.0.1", "-p", self._port], **self._as
            ).returncode

        self._process = None
        wait_until(is_ready)

    def kill(self):
        for pid in (self._process.pid, *children_of(self._process)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait()


class Services:
    def __init__(self, rig, postgres):
        self._rig, self._postgres, self._redis_port = rig, postgres, free_port()
        self._redis = rig.redis(self._redis_port)
        self._env = SETTINGS | {"REDIS_URL": self._redis.url}
        self.servers = [rig.serve(**self._env) for _ in range(2)]
        self._workers = [rig.start(*CELERY, "worker", **self._env) for _ in range(2)]
        self._beat = rig.start(*CELERY, "beat", **self._env)
        self._web_killed_at = 0
        self.victims = {
            "PostgreSQL": self._kill_postgres,
            "Redis": self._kill_redis,
            "web process": self._kill_web_process,
            "whole server": self._kill_server,
            "worker": self._kill_worker,
        }

    def exited_unasked(self):
        return [
            each.args
            for each in (*self.servers, *self._workers, self._beat)
            if each.poll() is not None
        ]

    def _kill_postgres(self, chance):
        self._postgres.kill()
        time.sleep(chance.random())
        self._postgres.start()

    def _kill_redis(self, chance):
        kill(self._redis)
        time.sleep(chance.random())
        self._redis = self._rig.redis(self._redis_port)

    def _kill_web_process(self, chance):
        # `serve` takes two deaths within six seconds for a crash loop, and gives up.
        time.sleep(max(self._web_killed_at + 7 - time.monotonic(), 0))
        os.kill(max(children_of(chance.choice(self.servers)), key=resident_mb), signal.SIGKILL)
        self._web_killed_at = time.monotonic()

    def _kill_server(self, chance):
        index = chance.randrange(len(self.servers))
        kill(self.servers[index])
        time.sleep(0.2)  # For its web process to let go of the port.
        self.servers[index] = self._rig.serve(
            int(self.servers[index].url.split(":")[-1]), **self._env
        )

    def _kill_worker(self, chance):
        index = chance.randrange(len(self._workers))
        kill(self._workers[index])
        self._workers[index] = self._rig.start(*CELERY, "worker", **self._env)
