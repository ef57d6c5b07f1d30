import argparse
import random
import sys
import time
import uuid
from collections import Counter
from contextlib import suppress
from importlib import import_module

import httpx

from benchmarks.chaos.provider import FaultySandbox
from benchmarks.chaos.services import Postgres, Services
from benchmarks.chaos.traffic import QUESTIONS, Traffic
from benchmarks.rig import Rig, wait_until
from costledger.runtime.loop import LoopThread

MAX_SECONDS = 1200


def add_guilds(provider, budget_micros):
    from benchmarks import scene

    scene.add_providers(provider.url)
    keys = {
        name: scene.add_guild(name, credentials=["quick", "jev"]) for name in ("open", "capped")
    }
    scene.set_limits("capped", monthly_budget=f"{budget_micros / 1e6:.6f}")
    return keys


def is_in_service(url, key):
    """A call goes through, and so does an evaluation."""
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}) as client:
        text = str(uuid.uuid4())
        body = {"id": text, "model": "m", "comparisons": [{"state": text, "questions": QUESTIONS}]}
        with suppress(TimeoutError):
            wait_until(lambda: client.post("/api/g/open/evaluations", json=body).is_success, 30)
            wait_until(
                lambda: (
                    client.get(f"/api/g/open/evaluations/{text}").json().get("status") == "done"
                ),
                30,
            )
            call = {"model": "m", "state": (text := str(uuid.uuid4()))}
            return client.post(
                "/v1/chat/completions", json=call, headers={"X-Costledger-Correlation-Id": text}
            ).is_success
    return False


def run(rig, options):
    chance, postgres, kills = random.Random(options.seed), Postgres(rig), Counter()
    rig.server_url = postgres.url
    rig.set_up()
    provider, budget_micros = rig.enter_context(FaultySandbox(options.seed)), options.calls
    keys, services = add_guilds(provider, budget_micros), Services(rig, postgres)
    import_module("django.db").connection.close()
    traffic = Traffic(
        [server.url for server in services.servers], keys, random.Random(options.seed)
    )
    calling, started = LoopThread("traffic").submit(traffic.run()), time.monotonic()

    victims = []
    while provider.requests.total() < options.calls or kills.total() < options.kills:
        if time.monotonic() - started > MAX_SECONDS or calling.done():
            raise SystemExit("The load did not get through in time.")
        time.sleep(chance.uniform(1, 3))
        victims = victims or chance.sample(list(services.victims), len(services.victims))
        services.victims[victim := victims.pop()](chance)
        kills[victim] += 1
    traffic.is_on = provider.is_faulty = False
    calling.result()

    audit = import_module("benchmarks.chaos.audit")
    down = [
        server.url for server in services.servers if not is_in_service(server.url, keys["open"])
    ]
    unfinished = audit.wait_for_evaluations()
    print(
        f"{provider.requests.total():,} calls reached the provider in {time.monotonic() - started:.0f} s"
    )
    print(
        f"kills: {dict(kills)}\nprovider faults: {dict(provider.faults)}\nreplies: {dict(traffic.statuses)}"
    )
    broken = audit.checks(provider, traffic, keys, budget_micros, unfinished)
    broken["service returned with no manual step"] = len(down + services.exited_unasked())
    for promise, times in broken.items():
        print(f"{f'BROKEN {times} times' if times else 'held'}: {promise}")
    if any(broken.values()):
        print(
            services.exited_unasked(),
            (rig.folder / "processes.log").read_text()[-20_000:],
            file=sys.stderr,
        )
    return int(any(broken.values()))


parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos")
parser.add_argument("--calls", type=int, default=100_000)
parser.add_argument("--kills", type=int, default=50)
parser.add_argument("--seed", type=int, default=0)
with Rig("") as scratch:
    sys.exit(run(scratch, parser.parse_args()))
