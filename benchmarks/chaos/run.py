"""One set-up, from an empty folder to its audit."""

import random
import time
from importlib import import_module

from benchmarks.chaos.databases import DATABASES
from benchmarks.chaos.disks import make_disk
from benchmarks.chaos.faults import FAULTS, Stage
from benchmarks.chaos.probes import Probes, comes_true
from benchmarks.chaos.provider import FaultySandbox
from benchmarks.chaos.services import Services
from benchmarks.chaos.traffic import Traffic
from costledger.runtime.loop import LoopThread

BUDGET_MICROS = 1000
MAX_SECONDS_TO_SPEND_BUDGET = 300
SERVICE_RETURNS = "service returned with no manual step"


def run(rig, database_name, fault_names, rounds, seed):
    """Returns whether every promise held."""
    data = make_disk(rig, "data")
    database = DATABASES[database_name](rig)
    rig.server_url = database.url
    rig.set_up()
    provider = rig.enter_context(FaultySandbox(seed))
    keys, services = _add_guilds(provider), Services(rig, database)
    probes, traffic = Probes(services.urls, keys, provider), Traffic(services.urls, keys, seed)
    stage = Stage(rig.folder, database, services, probes, random.Random(seed))
    print(f"== {database_name}, with {'a tmpfs' if data.is_mount() else 'RLIMIT_FSIZE'} for disks")

    calling, started = LoopThread("traffic").submit(traffic.run()), time.monotonic()
    for _ in range(rounds):
        for name in stage.chance.sample(fault_names, len(fault_names)):
            _inflict(stage, name)
    comes_true(lambda: traffic.statuses[429], MAX_SECONDS_TO_SPEND_BUDGET)
    traffic.is_on = provider.is_faulty = False
    calling.result()
    seconds = time.monotonic() - started
    for url in services.urls:
        stage.expect(SERVICE_RETURNS, probes.evaluates(url))
    if exited := services.exited_unasked():
        print(f"exited unasked: {exited}")
    stage.expect(SERVICE_RETURNS, not exited)

    print(f"{provider.requests.total():,} calls reached the provider in {seconds:.0f} s")
    print(f"provider faults: {dict(provider.faults)}\nreplies: {dict(traffic.statuses)}")
    audit = import_module("benchmarks.chaos.audit")
    broken = audit.checks(provider, traffic, stage, keys, BUDGET_MICROS) | stage.broken
    for promise, times in broken.items():
        print(f"{f'BROKEN {times} times' if times else 'held'}: {promise}")
    return not any(broken.values())


def _add_guilds(provider):
    from benchmarks import scene

    scene.add_providers(provider.url)
    keys = {
        name: scene.add_guild(name, credentials=["quick", "jev"])
        for name in ("open", "capped", "quiet")
    }
    scene.set_limits("capped", monthly_budget=f"{BUDGET_MICROS / 1e6:.6f}")
    import_module("django.db").connection.close()
    return keys


def _inflict(stage, name):
    time.sleep(stage.chance.uniform(1, 2))
    started = time.monotonic()
    seen = FAULTS[name](stage)
    ended = time.monotonic()
    for url in stage.services.urls:
        stage.expect(SERVICE_RETURNS, stage.probes.serves_again(url))
    timing = f"took {ended - started:.1f} s, serving {time.monotonic() - ended:.1f} s later"
    print(f"{name}: {timing}{f'; {seen}' if seen else ''}", flush=True)
