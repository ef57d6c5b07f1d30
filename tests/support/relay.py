"""A network that can go silent, on loopback. The chaos harness uses it too."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from costledger.runtime.loop import LoopThread


class Relay:
    """Stands between a process and the server at `target_url`. `url` leads through it."""

    def __init__(self, target_url):
        self._target, self._loop = urlsplit(target_url), LoopThread("relay")
        self._generation, self._generation_of_writer = 0, {}

    def __enter__(self):
        self._server = self._loop.run(asyncio.start_server(self._connect, "127.0.0.1", 0))
        port = self._server.sockets[0].getsockname()[1]
        credentials, at, _ = self._target.netloc.rpartition("@")
        self.url = self._target._replace(netloc=f"{credentials}{at}127.0.0.1:{port}").geturl()
        self.takes_new_connections = True
        return self

    def __exit__(self, *_):
        async def stop_listening():
            self._server.close()

        self._loop.run(stop_listening())
        self.silence()
        self.close_silent_connections()

    def silence(self, *, new_ones_too=False):
        """The connections made so far stay open, and carry nothing more."""
        self._generation += 1
        self.takes_new_connections = not new_ones_too

    def close_silent_connections(self):
        async def close():
            for writer, generation in list(self._generation_of_writer.items()):
                if generation < self._generation:
                    self._close(writer)

        self._loop.run(close())

    async def _connect(self, from_client, to_client):
        generation = self._generation_of_writer[to_client] = self._generation
        if not self.takes_new_connections:
            return
        try:
            from_server, to_server = await asyncio.open_connection(
                self._target.hostname, self._target.port
            )
        except OSError:
            self._close(to_client)
            return
        self._generation_of_writer[to_server] = generation
        await asyncio.gather(
            self._carry(from_client, to_server, generation),
            self._carry(from_server, to_client, generation),
        )

    async def _carry(self, reader, writer, generation):
        with suppress(OSError, RuntimeError):  # uvloop's error for writing to a closed socket.
            while (data := await reader.read(65536)) and generation == self._generation:
                writer.write(data)
        if generation == self._generation:
            self._close(writer)

    def _close(self, writer):
        self._generation_of_writer.pop(writer, None)
        writer.close()
