"""Ways for the database to be out of reach."""

import asyncio
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest
from django.db import connection

from costledger.runtime.loop import LoopThread
from guilds.changes import locked
from tests.support.processes import database_url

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


class Relay:
    """Stands between a process and the test's database. `url` leads through it."""

    def __init__(self):
        self._target, self._loop = urlsplit(database_url()), LoopThread("relay")
        self._generation, self._writers = 0, []

    def __enter__(self):
        self._server = self._loop.run(asyncio.start_server(self._connect, "127.0.0.1", 0))
        port = self._server.sockets[0].getsockname()[1]
        credentials, at, _ = self._target.netloc.rpartition("@")
        self.url = self._target._replace(netloc=f"{credentials}{at}127.0.0.1:{port}").geturl()
        self.takes_new_connections = True
        return self

    def __exit__(self, *_):
        async def close():
            for each in (self._server, *self._writers):
                each.close()

        self._loop.run(close())

    def silence(self, *, new_ones_too=False):
        """The connections made so far stay open, and carry nothing more."""
        self._generation += 1
        self.takes_new_connections = not new_ones_too

    async def _connect(self, from_client, to_client):
        self._writers.append(to_client)
        if not self.takes_new_connections:
            return
        from_server, to_server = await asyncio.open_connection(
            self._target.hostname, self._target.port
        )
        self._writers.append(to_server)
        await asyncio.gather(
            self._carry(from_client, to_server), self._carry(from_server, to_client)
        )

    async def _carry(self, reader, writer):
        generation = self._generation
        with suppress(OSError):
            while (data := await reader.read(65536)) and generation == self._generation:
                writer.write(data)
        if generation == self._generation:
            writer.close()
