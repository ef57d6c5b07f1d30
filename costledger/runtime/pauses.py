"""Notices that this process was frozen: by a signal, a debugger, or a machine short of memory."""

import threading
import time
from functools import cache

TICK_SECONDS = 0.5
PAUSE_SECONDS = 2
CATCH_UP_SECONDS = 1

_ticked_at: float | None = None
_caught_up_at = 0.0


@cache
def start_watching() -> None:
    threading.Thread(target=_keep_ticking, name="pause-watcher", daemon=True).start()


def seconds_until_caught_up() -> float:
    """After a pause, the HTTP server hands over waiting requests before it sees who has left."""
    now = time.monotonic()
    return CATCH_UP_SECONDS if _is_tick_overdue(now) else max(_caught_up_at - now, 0)


def _is_tick_overdue(now: float) -> bool:
    return _ticked_at is not None and now - _ticked_at > PAUSE_SECONDS


def _keep_ticking() -> None:
    global _ticked_at, _caught_up_at
    while True:
        if _is_tick_overdue(now := time.monotonic()):
            _caught_up_at = now + CATCH_UP_SECONDS
        _ticked_at = now
        time.sleep(TICK_SECONDS)
