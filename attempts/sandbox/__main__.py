import argparse
import signal
from contextlib import suppress

from attempts.sandbox.server import Sandbox

parser = argparse.ArgumentParser(
    prog="python -m attempts.sandbox", description="Print the sandbox's address, and serve."
)
parser.add_argument("port", type=int, nargs="?", default=0, help="any free one if absent")

with Sandbox(parser.parse_args().port) as sandbox, suppress(KeyboardInterrupt):
    print(sandbox.url, flush=True)
    signal.pause()
