from contextlib import contextmanager

from granian.constants import Interfaces
from granian.server.embed.asyncio import Server

from costledger.runtime.loop import LoopThread
from tests.support.processes import free_port, wait_until_up


@contextmanager
def serving():
    from costledger.asgi import application

    port, loop = free_port(), LoopThread("test-server")

    async def make():
        return Server(application, port=port, interface=Interfaces.ASGI, log_enabled=False)

    async def stop():
        server.stop()

    server = loop.run(make())
    running = loop.submit(server.serve())
    yield wait_until_up(f"http://127.0.0.1:{port}")
    loop.run(stop())
    running.result(timeout=30)
