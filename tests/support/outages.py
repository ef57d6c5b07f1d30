"""Ways for the database to be out of reach."""

import threading
from contextlib import contextmanager, suppress

import pytest
from django.db import connection

from guilds.changes import locked

needs_a_server = pytest.mark.skipif(
    connection.vendor == "sqlite", reason="SQLite has no connections to lose, and one lock"
)


@contextmanager
def lock_held(guild_id):
    """By another connection, as a stuck process would hold it. On SQLite it locks everything."""
    taken, done = threading.Event(), threading.Event()

    def hold():
        with suppress(Exception), locked(guild_id):  # The database may end it first.
            taken.set()
            done.wait(60)
        connection.close()

    holder = threading.Thread(target=hold)
    holder.start()
    assert taken.wait(30)
    try:
        yield
    finally:
        done.set()
        holder.join()
