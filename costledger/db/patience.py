"""How long each thread waits for its database, and how long the database waits for the thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.db import connection


class Patience(NamedTuple):
    """In seconds. None is no limit."""

    for_answer: int | None
    for_lock: float | None
    # The database ends a transaction that is silent for so long, and so frees a paused process's locks.
    idle_in_transaction: int


WRITER = Patience(for_answer=5, for_lock=0.25, idle_in_transaction=5)
LOOKUP = Patience(for_answer=5, for_lock=4, idle_in_transaction=5)
REQUEST = Patience(for_answer=20, for_lock=15, idle_in_transaction=15)
TASK = Patience(for_answer=120, for_lock=60, idle_in_transaction=30)
COMMAND = Patience(for_answer=None, for_lock=None, idle_in_transaction=30)

_thread = threading.local()


def adopt(patience: Patience) -> None:
    """Call before this thread first connects."""
    _thread.patience = patience


def current() -> Patience:
    if adopted := getattr(_thread, "patience", None):
        return adopted
    return COMMAND if threading.current_thread() is threading.main_thread() else REQUEST


@contextmanager
def of_a_command() -> Iterator[None]:
    """For long work on a thread that is usually in a hurry."""
    before = current()
    connection.close()
    adopt(COMMAND)
    try:
        yield
    finally:
        connection.close()
        adopt(before)
