"""The gateway beside LiteLLM, beside itself with no budget, and over many guilds."""

import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import scene
from benchmarks.rig import free_port, kill, load, resident_mb, web_process_mb
from benchmarks.scene import in_turns, report

PATH = "/v1/chat/completions"
# With these, LiteLLM 1.108 fetches nothing.
LITELLM_OFFLINE = {
    f"LITELLM_LOCAL_{name}": "True"
    for name in (
        "MODEL_COST_MAP",
        "ANTHROPIC_BETA_HEADERS",
        "AUTOROUTER_PRESETS",
        "BLOG_POSTS",
        "POLICY_TEMPLATES",
    )
} | {
    "LITELLM_TELEMETRY_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "LITELLM_LOG": "ERROR",
}


def chat(model="m", text="Is this post a scam?", **fields):
    return {
        "model": model,
        "max_tokens": 100,
        "messages": [{"role": "user", "content": text}],
    } | fields


def start_litellm(rig, command, sandbox_url, key):
    models = [
        {
            "model_name": name,
            "litellm_params": {
                "model": "openai/gpt-4o-mini",
                "api_key": "sandbox",
                "api_base": f"{sandbox_url}{pace and '/'}{pace}/v1",
            },
        }
        for name, pace in scene.PACES.items()
    ]
    config, port = rig.folder / "litellm.yaml", free_port()
    config.write_text(json.dumps({"model_list": models}))
    arguments = (
        "env",
        "-u",
        "DATABASE_URL",
        "-u",
        "REDIS_URL",
        command,
        "--config",
        config,
        "--host",
        "127.0.0.1",
        "--port",
        port,
    )
    return rig.listening(
        *arguments, port=port, path="/health/liveliness", LITELLM_MASTER_KEY=key, **LITELLM_OFFLINE
    )


def versus_litellm(rig, options):
    if not options.litellm:
        print("Skipped the comparison with LiteLLM: --litellm does not name its command.")
        return
    key, master_key = (
        scene.add_guild("versus", credentials=scene.PACES),
        f"sk-{secrets.token_hex(24)}",
    )
    server, litellm = rig.serve(), start_litellm(rig, options.litellm, rig.provider.url, master_key)

    def ours(pace, connections, seconds=options.seconds, **fields):
        result = load(f"{server.url}/p/{pace}{PATH}", [key], chat(**fields), connections, seconds)
        time.sleep(1)  # Calls still in flight must not slow the other side's turn.
        return result

    def theirs(pace, connections, seconds=options.seconds * 2, **fields):
        # It drops the odd call under load. Those count in its favour.
        body = chat(pace, **fields)
        result = load(litellm.url + PATH, [master_key], body, connections, seconds, may_fail=0.05)
        time.sleep(3)
        return result

    ours("quick", 4, 1), theirs("quick", 4, 2)
    report(
        "Idle memory of a web process",
        web_process_mb(server),
        resident_mb(litellm.pid),
        "MB",
        "0.33 or less",
    )
    direct, *through = in_turns(
        lambda: load(rig.provider.url + PATH, [key], chat(), 1, 2).median_ms,
        lambda: ours("quick", 1).median_ms,
        lambda: theirs("quick", 1).median_ms,
    )
    report(
        "Median added latency, one connection",
        *(ms - direct for ms in through),
        "ms",
        "0.4 or less",
    )
    for what, target, pace, connections, fields in (
        ("Calls at 32 connections", 10, "quick", 32, {}),
        ("200 calls in flight to a 200 ms provider", 4, "slow", 200, {}),
        ("Streams of 200 chunks", 4, "long", 32, {"stream": True}),
        ("100 kB prompts", 4, "quick", 32, {"text": "Some words. " * 8500}),
    ):
        sides = [partial(side, pace, connections, **fields) for side in (ours, theirs)]
        rates = in_turns(*(lambda side=side: side().per_second for side in sides))
        report(what, *rates, "calls/s", f"{target} or more")
    kill(server), kill(litellm)


def budgets_and_guilds(rig, options):
    one, unlimited = [scene.add_guild("one")], [scene.add_guild("unlimited", budgets=False)]
    many = [scene.add_guild(f"guild-{number}") for number in range(1000)]
    server = rig.serve()

    def rate(keys):
        return lambda: load(server.url + PATH, keys, chat(), 32, options.seconds).per_second

    rate(one + unlimited + many)()
    with_budgets, without, spread = in_turns(rate(one), rate(unlimited), rate(many), rounds=5)
    report("Guild and key budgets on, beside off", with_budgets, without, "calls/s", "0.85 or more")
    report("1,000 guilds, beside one", spread, with_budgets, "calls/s", "0.5 or more")
    kill(server)


def stream_memory(rig, options):
    key, server = scene.add_guild("streams", credentials=["drip"]), rig.serve()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(load, server.url + PATH, [key], chat(stream=True), 200, 18)
        time.sleep(3)
        early = web_process_mb(server)
        time.sleep(14)
        report(
            "Memory under 200 streams at 17 s, beside 3 s",
            web_process_mb(server),
            early,
            "MB",
            "flat",
        )
        running.result()
    kill(server)
