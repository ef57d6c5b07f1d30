"""Signals for processes that the harness started."""

import os
import signal
from contextlib import contextmanager, suppress

from benchmarks.rig import children_of


def family_of(process):
    return [process.pid, *children_of(process)] if process.poll() is None else []


def signal_each(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)  # First, so that it starts no more children.
    signal_each(pids := family_of(process), signal.SIGSTOP)
    try:
        yield
    finally:
        signal_each(pids, signal.SIGCONT)
