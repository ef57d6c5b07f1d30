"""`python -m attempts.sandbox [PORT]` prints the sandbox's address, and serves until stopped."""

import signal
import sys
from contextlib import suppress

from attempts.sandbox.server import Sandbox

with Sandbox(*map(int, sys.argv[1:2])) as sandbox, suppress(KeyboardInterrupt):
    print(sandbox.url, flush=True)
    signal.pause()
