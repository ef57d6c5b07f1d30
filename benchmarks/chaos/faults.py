"""Each fault: what is done to the deployment, and what must hold while it lasts.

A fault lasts until its checks are made, so a slow machine makes it longer and breaks no promise.
"""

import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.chaos.disks import can_be_full, full
from benchmarks.chaos.probes import Probes, comes_true
from benchmarks.chaos.processes import family_of, frozen
from benchmarks.chaos.services import Services

SUMMARY = "/api/g/open/analytics/summary"
SHORT_OUTAGE_SECONDS = 3
SURELY_OUTLASTED_SECONDS = 12  # A caller waits 15 s, and retries are a second apart.
STALL_SECONDS = 6  # Past the timeouts for a silent connection and for a paused writer's locks.
ROOM_LEFT_SECONDS = 10  # A database may have room inside its files. Held calls have 30 s.


@dataclass
class Stage:
    folder: Path
    database: Any
    services: Services
    probes: Probes
    chance: Random
    broken: Counter = field(default_factory=Counter)

    def expect(self, promise, holds):
        self.broken[promise] += not holds

    def any_server(self):
        return self.chance.choice(self.services.servers)


@contextmanager
def _lasting(seconds):
    ends_at = time.monotonic() + seconds
    yield
    time.sleep(max(ends_at - time.monotonic(), 0))


def kill_web_process(stage):
    stage.services.kill_web_process(stage.any_server())


def kill_server(stage):
    with stage.services.servers_killed([stage.any_server()]):
        pass


def kill_worker(stage):
    stage.services.kill_worker(stage.chance.choice(stage.services.workers))


def kill_redis(stage):
    with stage.services.redis_killed():
        time.sleep(stage.chance.random())


def kill_database(stage):
    with stage.database.down(killed=True):
        time.sleep(stage.chance.random())


def short_outage(stage):
    calls = stage.probes.hold_calls()
    with stage.database.down():
        calls.release()
        released_at = time.monotonic()
        time.sleep(SHORT_OUTAGE_SECONDS)
    if time.monotonic() - released_at < SURELY_OUTLASTED_SECONDS:
        stage.expect("calls in flight outlast a short outage", set(calls.statuses()) == {200})
    return f"calls in flight got {calls.statuses()}"


def long_outage(stage):
    """The servers are killed before it ends, so only the journal has the results."""
    calls, services = stage.probes.hold_calls(), stage.services
    with ExitStack() as outage:
        outage.enter_context(stage.database.down())
        calls.release()
        stage.expect("calls in flight get 424 in a long outage", set(calls.statuses()) == {424})
        _expect_not_ready(stage)
        with services.servers_killed(services.servers):
            outage.close()
    return f"calls in flight got {calls.statuses()}"


def freeze_server(stage):
    server = stage.any_server()
    with frozen(server), _lasting(STALL_SECONDS):
        stage.probes.call_and_leave(server.url)
        for url in set(stage.services.urls) - {server.url}:
            stage.expect("a frozen process stops no other", stage.probes.serves_again(url))
        time.sleep(1)


def freeze_worker(stage):
    with frozen(stage.chance.choice(stage.services.workers)), _lasting(STALL_SECONDS):
        is_served = stage.probes.serves_again(stage.any_server().url)
        stage.expect("a frozen process stops no other", is_served)


def freeze_database(stage):
    calls = stage.probes.hold_calls()
    with frozen(stage.database.process), _lasting(STALL_SECONDS):
        calls.release()
        stage.probes.call_and_leave(stage.any_server().url)
        _expect_not_ready(stage)
    return f"calls in flight got {calls.statuses()}"


def freeze_redis(stage):
    with frozen(stage.services.redis), _lasting(STALL_SECONDS):
        _expect_service_without_redis(stage)


def silence_database(stage):
    calls, relay = stage.probes.hold_calls(), stage.services.database_relay
    relay.silence(new_ones_too=True)
    calls.release()
    _expect_not_ready(stage)
    started, status = time.monotonic(), stage.probes.call(stage.any_server().url)
    seconds = time.monotonic() - started
    stage.expect("a silent database gives 503", status == 503)
    relay.silence()
    for url in stage.services.urls:
        stage.expect("silent connections are replaced", stage.probes.serves_again(url))
    relay.close_silent_connections()  # A worker would wait two minutes on its own.
    return f"a new call got {status} in {seconds:.1f} s, calls in flight got {calls.statuses()}"


def silence_redis(stage):
    relay = stage.services.redis_relay
    relay.silence(new_ones_too=True)
    with _lasting(STALL_SECONDS):
        _expect_service_without_redis(stage)
    relay.silence()
    relay.close_silent_connections()


def fill_database_disk(stage):
    database, url = stage.database, stage.any_server().url

    def writer_pids():
        return family_of(database.process) if database.process else stage.services.pids()

    def is_refused_and_not_ready():
        return stage.probes.call(url) == stage.probes.get(f"{url}/readyz") == 503

    if not can_be_full(database.folder, writer_pids):
        return "NOT RUN: this user may neither mount a tmpfs nor limit the database's files"
    calls = stage.probes.hold_calls()
    with full(database.folder, writer_pids):
        # It is the readiness probe that is watched: a call could wait for longer than those held.
        is_felt = comes_true(lambda: stage.probes.get(f"{url}/readyz") == 503, ROOM_LEFT_SECONDS)
        calls.release()
        if is_felt := is_felt or any(stage.probes.call(url) == 503 for _ in range(3)):
            stage.expect("/readyz is 503 on a full disk", comes_true(is_refused_and_not_ready))
        time.sleep(2)
    database.ensure_running()  # A database may stop itself when its disk is full.
    felt = "calls were refused" if is_felt else "the database still had room in its files"
    return f"{felt}, calls in flight got {calls.statuses()}"


def fill_data_folder(stage):
    """With the database down as well, so that results can be kept in memory only."""
    calls, data = stage.probes.hold_calls(), stage.folder / "data"

    def count_logged():
        return stage.services.log().count("usage_not_saved")

    def all_are_logged():
        """But for a few that found room which another file had just given up."""
        logged = count_logged() - logged_before
        return logged and logged + len(list(data.glob("journal/*.json"))) >= len(calls.ids)

    logged_before = count_logged()
    with stage.database.down(), full(data, stage.services.pids), _lasting(SHORT_OUTAGE_SECONDS):
        calls.release()
        if data.is_mount():
            stage.expect("a result that cannot be synced is logged", comes_true(all_are_logged))
    return f"calls in flight got {calls.statuses()}"


def lock_guild(stage):
    calls, url = stage.probes.hold_calls(), stage.any_server().url
    with import_module("guilds.changes").locked("open"), _lasting(SHORT_OUTAGE_SECONDS):
        calls.release()
        stage.probes.call_and_leave(url)
        started, status = time.monotonic(), stage.probes.call(url, "quiet")
        seconds = time.monotonic() - started
        stage.expect("a locked guild delays only itself", status == 200)
        time.sleep(1)
    import_module("django.db").connection.close()
    return (
        f"another guild got {status} in {seconds * 1000:.0f} ms, "
        f"calls in flight got {calls.statuses()}"
    )


def _expect_not_ready(stage):
    for url in stage.services.urls:
        statuses = [stage.probes.get(f"{url}/{probe}") for probe in ("healthz", "readyz")]
        stage.expect("with no database, /healthz is 200 and /readyz 503", statuses == [200, 503])


def _expect_service_without_redis(stage):
    time.sleep(1)  # For the evaluations that clients submit to take whatever threads they can.
    url = stage.any_server().url
    statuses = {stage.probes.get(url + path) for path in ("/healthz", SUMMARY)}
    stage.expect("calls and reports need no Redis", statuses | {stage.probes.call(url)} == {200})


def _by_name(*faults):
    return {fault.__name__.replace("_", "-"): fault for fault in faults}


ON_SQLITE = _by_name(
    kill_web_process,
    kill_server,
    short_outage,
    long_outage,
    freeze_server,
    fill_database_disk,
    fill_data_folder,
)
FAULTS = ON_SQLITE | _by_name(
    kill_worker,
    kill_redis,
    kill_database,
    freeze_worker,
    freeze_database,
    freeze_redis,
    silence_database,
    silence_redis,
    lock_guild,
)
