"""The sandbox provider, with a record of what it saw and a script of how to misbehave."""

import asyncio
import threading
from collections import deque
from contextlib import contextmanager

from aiohttp import web

from attempts.sandbox import answers
from attempts.sandbox.server import Sandbox, json_reply
from attempts.sandbox.store import Store


class ScriptedSandbox(Sandbox):
    def reset(self):
        self.seen, self.seen_free, self._script, self.store = [], [], deque(), Store()

    def script(self, *behaviours):
        """Each request takes the next behaviour. After the last, answers are ordinary."""
        self._script.extend(behaviours)

    async def answer_free(self, request, match):
        self.seen_free.append(request)
        return await super().answer_free(request, match)

    async def answer(self, asked):
        self.seen.append(asked)
        behaviour = self._script.popleft() if self._script else None
        response = await behaviour(asked) if behaviour else None
        return await super().answer(asked) if response is None else response


def with_usage(usage):
    async def behave(asked):
        asked.usage = usage

    return behave


def reply(body, status=200, **headers):
    async def behave(asked):
        if isinstance(body, bytes):
            return web.Response(body=body, status=status, headers=headers)
        return json_reply(body, status, **headers)

    return behave


def altered(**changes):
    async def behave(asked):
        return json_reply(answers.whole(asked.endpoint, asked.payload, asked.usage) | changes)

    return behave


async def hang_up(asked):
    asked.request.transport.abort()
    return web.Response()


class Gate:
    """Holds a request, or a stream between two pieces, until the test opens it."""

    def __init__(self):
        self.reached, self._opened = threading.Event(), False

    def open(self):
        self._opened = True

    async def __call__(self, asked):
        self.reached.set()
        for _ in range(6000):
            if self._opened:
                return
            await asyncio.sleep(0.01)


def stream(*pieces, content_type="text/event-stream"):
    """Each piece is an event, raw bytes, or a behaviour such as a `Gate` or `hang_up`."""

    async def behave(asked):
        response = web.StreamResponse(
            headers={"content-type": content_type} if content_type else {}
        )
        await response.prepare(asked.request)
        for piece in pieces:
            if callable(piece):
                await asyncio.sleep(0.05)
                await piece(asked)
            else:
                await response.write(piece if isinstance(piece, bytes) else answers.event(piece))
        return response

    return behave


async def pause(asked):
    """In a stream, it only parts two pieces in time."""


@contextmanager
def listening(handler):
    """The address of a server on loopback that gives every request to `handler`."""

    class Server(Sandbox):
        _handle = staticmethod(handler)

    with Server() as server:
        yield server.url
