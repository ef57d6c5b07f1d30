"""One attempt, from its committed marker to its committed result."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar
from uuid import UUID

import httpx

from attempts.dispatch import transport
from attempts.dispatch.transport import MAX_REPLY_BYTES, ReplyTooLarge, Transport
from attempts.protocols import replies
from attempts.protocols.endpoints import ANTHROPIC, Endpoint, provider_url
from attempts.protocols.streams import READERS, StreamReader
from attempts.values.completion import Completion
from attempts.values.reservation import Reservation

Record = TypeVar("Record", covariant=True)


class AlreadyDispatched(Exception):
    """Another execution claimed this attempt first, so it may have been sent."""


class Journal(Protocol[Record]):
    """Where attempts are recorded. Each method returns only once its write is durable."""

    async def begin(self, reservation: Reservation, endpoint: str, claim: str) -> Record: ...

    async def finalize(self, attempt_id: UUID, completion: Completion) -> Record: ...


class Listener(Protocol):
    """Takes a stream as it arrives."""

    async def open(
        self, record: Any, response: httpx.Response, deadline: asyncio.Timeout
    ) -> None: ...

    async def write(self, events: bytes) -> None: ...


@dataclass(frozen=True)
class Upstream:
    name: str
    protocol: str
    base_url: str
    secret: str = field(repr=False)

    def url(self, path: str) -> str:
        return provider_url(self.protocol, self.base_url, path)

    def headers(self, given: dict[str, str]) -> dict[str, str]:
        headers = {"content-type": "application/json", **given, "accept-encoding": "identity"}
        if self.protocol == ANTHROPIC:
            headers.setdefault("anthropic-version", "2023-06-01")
        # A caller's Anthropic SDK shows which of the two headers its API version takes.
        if self.protocol == ANTHROPIC and "authorization" not in given:
            headers["x-api-key"] = self.secret
        else:
            headers["authorization"] = f"Bearer {self.secret}"
        return headers


@dataclass(slots=True)
class Call:
    endpoint: Endpoint
    reservation: Reservation
    body: bytes = field(repr=False)
    deadline_seconds: float
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    query: str = ""
    is_valid: Callable[[Any], bool] | None = None
    hide_usage: bool = False  # We asked for a usage chunk that the client does not expect.


@dataclass(slots=True)
class Reply:
    completion: Completion
    response: httpx.Response | None = None  # None unless a whole reply or a stream arrived.
    body: bytes = field(default=b"", repr=False)  # Of a stream, only the events held back.


@dataclass(slots=True)
class Dispatched(Generic[Record]):
    reply: Reply
    record: Record


class Dispatcher:
    def __init__(self) -> None:
        self.transport = Transport()

    async def dispatch(
        self,
        journal: Journal[Record],
        upstream: Upstream,
        call: Call,
        listener: Listener | None = None,
    ) -> Dispatched[Record]:
        """Send the call once. A failure of the journal never causes a second request."""
        record = await journal.begin(call.reservation, call.endpoint.name, os.urandom(12).hex())
        reply = await self._exchange(upstream, call, listener, record)
        return Dispatched(reply, await journal.finalize(call.reservation.id, reply.completion))

    async def _exchange(
        self, upstream: Upstream, call: Call, listener: Listener | None, record: object
    ) -> Reply:
        url = upstream.url(call.endpoint.path) + call.query
        response, reader, interruption = None, None, ""
        try:
            async with asyncio.timeout(call.deadline_seconds) as deadline:
                headers = upstream.headers(call.headers)
                response = await self.transport.send("POST", url, headers, call.body)
                if listener and _is_stream(response) and call.endpoint in READERS:
                    reader = READERS[call.endpoint](call.endpoint, call.hide_usage)
                    await listener.open(record, response, deadline)
                    await _relay(response, reader, listener)
                else:
                    body = await transport.read_whole(response)
                    status = response.status_code
                    completion = replies.complete(call.endpoint, status, body, call.is_valid)
                    return Reply(completion, response, body)
        except transport.NETWORK_ERRORS as error:
            interruption = transport.error_code(error)
        finally:
            if response is not None:
                await response.aclose()
        if reader is None:
            return Reply(Completion("uncertain", interruption))
        return Reply(reader.completion(interruption), response, bytes(reader.held))


def _is_stream(response: httpx.Response) -> bool:
    content_type = response.headers.get("content-type", "")
    return response.is_success and content_type.startswith("text/event-stream")


async def _relay(response: httpx.Response, reader: StreamReader, listener: Listener) -> None:
    async for chunk in transport.chunks_of(response):
        await listener.write(reader.feed(chunk))
        if reader.buffered_bytes > MAX_REPLY_BYTES:
            raise ReplyTooLarge
        if reader.ended:
            return
    await listener.write(reader.close())
