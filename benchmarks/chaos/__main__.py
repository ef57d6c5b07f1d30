import argparse
import signal
import subprocess
import sys

from benchmarks.chaos.databases import DATABASES
from benchmarks.chaos.faults import FAULTS, ON_SQLITE
from benchmarks.chaos.run import run
from benchmarks.rig import Rig

parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos")
parser.add_argument("--database", choices=DATABASES, help="by default, each in turn")
parser.add_argument(
    "--faults",
    nargs="+",
    choices=FAULTS,
    default=list(FAULTS),
    metavar="FAULT",
    help=f"by default, all that the set-up can have: {', '.join(FAULTS)}",
)
parser.add_argument("--rounds", type=int, default=1, help="how often each fault happens")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

if not options.database:  # Django can be set up only once in a process.
    command = [sys.executable, "-m", "benchmarks.chaos", *sys.argv[1:], "--database"]
    # Not `subprocess.run`, which on Ctrl-C would kill the child before it has cleaned up.
    failed = [name for name in DATABASES if subprocess.Popen([*command, name]).wait()]
    sys.exit(f"Failed on {', '.join(failed)}." if failed else 0)

signal.signal(signal.SIGTERM, signal.default_int_handler)  # Leave no process or mount behind.
faults = [name for name in options.faults if options.database != "sqlite" or name in ON_SQLITE]
with Rig("") as rig:
    has_passed = False
    try:
        has_passed = run(rig, options.database, faults, options.rounds, options.seed)
    finally:
        if not has_passed and (log := rig.folder / "processes.log").exists():
            print(log.read_text()[-20_000:], file=sys.stderr)
sys.exit(not has_passed)
