"""The cost report, sealing and proofs, with many requests beside a tenth of them."""

import os
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from attempts.hosting.requests import Request
from attempts.hosting.settling import HOUR_MEASURES, HOURS, REQUESTS, hourly_totals
from benchmarks import scene
from benchmarks.gateway import PATH, chat
from benchmarks.reads import milliseconds, operator_client
from benchmarks.rig import COSTLEDGER, kill, resident_mb
from benchmarks.scene import report, seconds_of
from costledger import clock


def add_requests(guild_id, count):
    """One in each hour of 90 days, and the rest yesterday, so that one receipt holds nearly all."""
    yesterday, first = (
        clock.midnight(clock.today() - clock.DAY),
        clock.midnight(clock.window_start()),
    )
    calls = [{"role": "student", "inputTokens": 1000, "outputTokens": 100}]
    like = Request(
        guild_id,
        None,
        None,
        None,
        "bot",
        "spam",
        "student",
        "0.05",
        False,
        False,
        "USD",
        84,
        0,
        2200,
        2200,
        0,
        calls,
    )

    def request(number):
        at = (
            first + timedelta(hours=number)
            if number < 89 * 24
            else yesterday + timedelta(seconds=number % 86_400)
        )
        audit = (
            {"audited": True, "teacher_micros": 1300, "baseline_micros": 1300}
            if number % 20 == 0
            else {}
        )
        return replace(like, correlation_id=uuid.uuid4(), day=at.date(), settled_at=at, **audit)

    for start in range(0, count, 10_000):
        batch = [request(number) for number in range(start, min(start + 10_000, count))]
        REQUESTS.insert(batch)
        HOURS.add(hourly_totals(batch), HOUR_MEASURES)
    return batch[-1].correlation_id


def run_measured(*arguments, **env):
    """A command's seconds and its peak memory."""
    started, quiet = (
        time.perf_counter(),
        {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL},
    )
    process = subprocess.Popen([*COSTLEDGER, *arguments], env={**os.environ, **env}, **quiet)
    peak = 0
    while process.poll() is None:
        with suppress(TypeError, OSError):  # It has just ended.
            peak = resident_mb(process.pid, "VmHWM")
        time.sleep(0.05)
    assert process.returncode == 0, arguments
    return time.perf_counter() - started, peak


def small_beside_large(rig, options):
    many = round(1_000_000 * options.scale)
    counts, sizes = (
        {"many": many, "few": many // 10},
        f"at {many:,} requests, beside {many // 10:,}",
    )
    keys = {guild_id: scene.add_guild(guild_id) for guild_id in counts}
    last = {guild_id: add_requests(guild_id, count) for guild_id, count in counts.items()}
    scene.analyze()
    # With Redis there is no scheduler, which might otherwise seal first.
    server = rig.serve(REDIS_URL=rig.redis().url)
    client = operator_client(server)
    report(
        f"90-day cost report {sizes}",
        *milliseconds(client, *(f"/api/g/{g}/cost?days=90" for g in counts)),
        "ms",
        "1.5 or less",
    )

    def call():
        headers = {"Authorization": f"Bearer {keys['many']}"}
        time.sleep(0.05)
        return 1000 * seconds_of(
            lambda: client.post(PATH, json=chat(), headers=headers).raise_for_status()
        )

    quiet = [call() for _ in range(100)][1:]
    with ThreadPoolExecutor() as pool:
        sealing, during = pool.submit(run_measured, "receipt", "seal", "many"), []
        while not sealing.done():
            during.append(call())
    (long_time, long_memory), (short_time, short_memory) = (
        sealing.result(),
        run_measured("receipt", "seal", "few"),
    )
    report(f"Sealing {sizes}", long_time, short_time, "s", "10 or less")
    report(f"Sealing's peak memory {sizes}", long_memory, short_memory, "MB", "under 300 MB")
    report(
        "That guild's slowest call while sealing, beside otherwise",
        max(during),
        max(quiet),
        "ms",
        "not blocked",
    )
    proofs = (f"/api/g/{g}/receipts/{clock.today() - clock.DAY}/proof/{last[g]}" for g in counts)
    report(f"A proof {sizes}", *milliseconds(client, *proofs), "ms", "far below 10")
    kill(server)
