"""The dispatcher for calls that start in a task or a view, and not in the gateway."""

import atexit
from functools import cache

from attempts.dispatch.dispatcher import Dispatcher
from costledger.runtime.loop import LoopThread

loop = LoopThread("dispatcher")


@cache
def dispatcher() -> Dispatcher:
    """Call this on `loop` only."""
    made = Dispatcher()
    atexit.register(lambda: loop.run(made.transport.close()))
    return made
