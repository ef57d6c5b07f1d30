"""Reads request bodies within a limit, a timeout, and the memory that a process allows them."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from django.conf import settings

from costledger.errors import Refusal, TooLarge
from costledger.http.shares import Shares

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
RawHeaders = list[tuple[bytes, bytes]]

MAX_REQUEST_BYTES = 32 * 2**20
# A body this small is never refused for want of memory: its connection takes as much.
SMALL_BODY_BYTES = 16 * 2**10
# A slower sender runs out of time, although it never quite stops.
MIN_BYTES_PER_SECOND = 2**10

_memory = Shares(settings.BODY_MEMORY_MIB * 2**20, "request bodies")


class ClientLeft(Exception):
    pass


class BodyMemory:
    """What one request holds of its guild's share: its body, and each copy made from that."""

    __slots__ = ("_owner", "_size", "_taken")

    def __init__(self, owner: str) -> None:
        self._owner, self._size, self._taken = owner, 0, 0

    def add(self, size: int) -> None:
        self._size += size
        if self._size > SMALL_BODY_BYTES:
            _memory.take(self._owner, self._size - self._taken)
            self._taken = self._size

    def release(self) -> None:
        if self._taken:
            _memory.give_back(self._owner, self._taken)
        self._size = self._taken = 0


def check_size(size: int, limit: int = MAX_REQUEST_BYTES) -> None:
    if size > limit:
        raise TooLarge("The request body", limit)


async def read_body(
    receive: Receive, declared_size: int, memory: BodyMemory, limit: int = MAX_REQUEST_BYTES
) -> bytes:
    """A declared size is claimed before reading, and a chunked body as it arrives."""
    check_size(declared_size, limit)
    memory.add(declared_size)
    chunks, size = [], 0
    try:
        async with asyncio.timeout(settings.BODY_TIMEOUT_SECONDS) as timeout:
            while (message := await receive())["type"] != "http.disconnect":
                chunks.append(chunk := message.get("body", b""))
                size += len(chunk)
                if size > declared_size:
                    check_size(size, limit)
                    memory.add(len(chunk))
                if not message.get("more_body"):
                    return b"".join(chunks)
                _extend(timeout, len(chunk) / MIN_BYTES_PER_SECOND)
    except TimeoutError:
        raise Refusal("request_timeout", "The request body stopped arriving.", 408) from None
    finally:
        chunks.clear()  # A refusal's traceback would keep them after their share is given back.
    raise ClientLeft


def _extend(timeout: asyncio.Timeout, seconds: float) -> None:
    latest = asyncio.get_running_loop().time() + settings.BODY_TIMEOUT_SECONDS
    timeout.reschedule(min((timeout.when() or latest) + seconds, latest))


async def until_client_leaves(receive: Receive) -> None:
    """Throws away whatever is left of the body."""
    while (await receive())["type"] != "http.disconnect":
        pass


async def send_whole(send: Send, status: int, headers: RawHeaders, body: bytes) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
