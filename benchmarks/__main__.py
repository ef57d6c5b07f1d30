import argparse
import os
from importlib import import_module

from benchmarks.rig import Rig

BENCHMARKS = {
    "litellm": "gateway.versus_litellm",
    "budgets": "gateway.budgets_and_guilds",
    "streams": "gateway.stream_memory",
    "protocols": "protocols.beside_chat",
    "neighbours": "neighbours.quiet_beside_noisy",
    "evaluations": "evaluations.versus_bare_celery",
    "writes": "writes.versus_the_driver",
    "reports": "reads.small_beside_large",
    "receipts": "savings.small_beside_large",
    "upgrade": "upgrade.large_beside_small",
    "growth": "growth.tenfold_beside_usual",
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; all if absent")
parser.add_argument(
    "--database",
    default=os.environ.get("BENCH_DATABASE_URL", "postgres://127.0.0.1"),
    help="a server on which to make a scratch database; empty for SQLite",
)
parser.add_argument("--litellm", default=os.environ.get("BENCH_LITELLM"), help="LiteLLM's command")
parser.add_argument("--seconds", type=int, default=5, help="length of each turn of load")
parser.add_argument("--scale", type=float, default=1, help="shrinks the large ledgers")
options = parser.parse_args()

with Rig(options.database) as rig:
    rig.set_up()
    rig.provider = rig.sandbox()
    import_module("benchmarks.scene").add_providers(rig.provider.url)
    print("| What | costledger | Beside | Unit | Ratio | Target |\n|---|---|---|---|---|---|")
    for name in options.names or BENCHMARKS:
        module, function = BENCHMARKS[name].split(".")
        getattr(import_module(f"benchmarks.{module}"), function)(rig, options)
