from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from costledger.errors import TooLarge

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
RawHeaders = list[tuple[bytes, bytes]]

MAX_REQUEST_BYTES = 32 * 2**20


class ClientLeft(Exception):
    pass


def check_declared_length(content_length: str | bytes | None) -> None:
    if content_length and int(content_length) > MAX_REQUEST_BYTES:
        raise TooLarge("The request body", MAX_REQUEST_BYTES)


async def read_body(receive: Receive) -> bytes:
    chunks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientLeft
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > MAX_REQUEST_BYTES:
            raise TooLarge("The request body", MAX_REQUEST_BYTES)
        if not message.get("more_body"):
            return b"".join(chunks)


async def send_whole(send: Send, status: int, headers: RawHeaders, body: bytes) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
