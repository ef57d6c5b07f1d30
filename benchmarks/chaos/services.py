"""The processes under test. Only one that was killed is started again, as a supervisor would."""

import os
import signal
import time
from contextlib import contextmanager

from benchmarks.chaos.processes import family_of
from benchmarks.rig import CELERY, children_of, free_port, kill, resident_mb, wait_until
from tests.support.relay import Relay

SETTINGS = {"COSTLEDGER_CALL_DEADLINE_SECONDS": "30", "COSTLEDGER_EVALUATION_LEASE_SECONDS": "5"}
# `serve` takes two deaths within six seconds for a crash loop, and gives up.
SECONDS_BETWEEN_WEB_KILLS = 7
WORKER_BANNER = "[queues]"


class Services:
    """Two servers, two workers, a scheduler and Redis. On SQLite, one `serve` and nothing else."""

    def __init__(self, rig, database):
        self._rig, self._env, self.workers, self._schedulers = rig, dict(SETTINGS), [], []
        self.kill_times, self._web_killed_at = [], 0
        if database.url:
            self._redis_port = free_port()
            self.redis = rig.redis(self._redis_port)
            self.database_relay = rig.enter_context(Relay(os.environ["DATABASE_URL"]))
            self.redis_relay = rig.enter_context(Relay(self.redis.url))
            self._env.update(DATABASE_URL=self.database_relay.url, REDIS_URL=self.redis_relay.url)
            self._schedulers = [rig.start(*CELERY, "beat", **self._env)]
            self.workers = self._start_workers(2)
        self.servers = [rig.serve(**self._env) for _ in range(2 if database.url else 1)]
        self.urls = [server.url for server in self.servers]

    def log(self):
        return (self._rig.folder / "processes.log").read_text()

    def pids(self):
        return [pid for each in (*self.servers, *self.workers) for pid in family_of(each)]

    def exited_unasked(self):
        processes = (*self.servers, *self.workers, *self._schedulers)
        return [each.args for each in processes if each.poll() is not None]

    @contextmanager
    def redis_killed(self):
        kill(self.redis)
        yield
        self.redis = self._rig.redis(self._redis_port)

    @contextmanager
    def servers_killed(self, servers):
        indexes = [self.servers.index(server) for server in servers]
        for index in indexes:
            self._kill(self.servers[index])
        yield
        time.sleep(0.5)  # For their web processes to let go of the ports.
        for index in indexes:
            port = int(self.urls[index].rpartition(":")[2])
            self.servers[index] = self._rig.serve(port, **self._env)

    def kill_web_process(self, server):
        time.sleep(max(self._web_killed_at + SECONDS_BETWEEN_WEB_KILLS - time.monotonic(), 0))
        os.kill(max(children_of(server), key=resident_mb), signal.SIGKILL)
        self._web_killed_at = time.monotonic()
        self.kill_times.append(self._web_killed_at)

    def kill_worker(self, worker):
        self._kill(worker)
        self.workers[self.workers.index(worker)] = self._start_workers(1)[0]

    def _start_workers(self, count):
        """Returns once they are up, so that the next fault meets them at work."""
        expected = self.log().count(WORKER_BANNER) + count
        workers = [self._rig.start(*CELERY, "worker", **self._env) for _ in range(count)]
        wait_until(lambda: self.log().count(WORKER_BANNER) >= expected)
        return workers

    def _kill(self, process):
        self.kill_times.append(time.monotonic())
        kill(process)
