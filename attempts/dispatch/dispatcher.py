"""One attempt, from its committed marker to its committed result."""

import asyncio
import os
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar
from uuid import UUID

from attempts.dispatch import transport
from attempts.dispatch.transport import ReplyTooLarge, Response, Transport
from attempts.protocols import base
from attempts.protocols.base import Endpoint, Request
from attempts.protocols.streams import EventStream, looks_like_events, read_reply
from attempts.values.completion import CLIENT_LEFT, Completion
from attempts.values.reservation import Reservation

# Enough of a reply to tell events from JSON.
SNIFFED_BYTES = 9
MAX_LEADING_BLANKS = 4096

Record = TypeVar("Record", covariant=True)


class AlreadyDispatched(Exception):
    """Another execution claimed this attempt first, so it may have been sent."""


class Journal(Protocol[Record]):
    """Where attempts are recorded. Each method returns only once its write is durable."""

    async def begin(self, reservation: Reservation, endpoint: str, claim: str) -> Record: ...

    async def finalize(self, attempt_id: UUID, completion: Completion) -> Record: ...


class Listener(Protocol):
    """Whoever waits for the reply. Takes a stream as it arrives."""

    async def is_gone(self) -> bool: ...

    async def open(self, record: Any, response: Response, deadline: asyncio.Timeout) -> None: ...

    async def write(self, events: bytes) -> None: ...


@dataclass(frozen=True)
class Upstream:
    name: str
    protocol: base.Protocol
    base_url: str
    secret: str = field(repr=False)  # Empty for a provider that needs no key.
    refuses_stream_options: bool = False

    def url(self, path: str) -> str:
        return self.protocol.url(self.base_url, path)

    def headers(self, given: dict[str, str], caller_used_bearer: bool) -> dict[str, str]:
        headers = {"content-type": "application/json", **given, "accept-encoding": "identity"}
        if self.secret:
            self.protocol.authenticate(headers, self.secret, caller_used_bearer)
        return headers


@dataclass(slots=True)
class Call:
    endpoint: Endpoint
    reservation: Reservation
    request: Request
    body: bytes = field(repr=False)  # As it is sent, which may be compressed or multipart.
    deadline_seconds: float
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    query: str = ""
    caller_used_bearer: bool = False


@dataclass(slots=True)
class Reply:
    completion: Completion
    response: Response | None = None  # None unless a whole reply or a stream arrived.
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
        if listener and await listener.is_gone():
            reply = Reply(Completion("failure", CLIENT_LEFT))
        else:
            reply = await self._exchange(upstream, call, listener, record)
        return Dispatched(reply, await journal.finalize(call.reservation.id, reply.completion))

    async def _exchange(
        self, upstream: Upstream, call: Call, listener: Listener | None, record: object
    ) -> Reply:
        url = upstream.url(call.endpoint.path) + call.query
        response, stream, interruption = None, None, ""
        try:
            async with asyncio.timeout(call.deadline_seconds) as deadline:
                headers = upstream.headers(call.headers, call.caller_used_bearer)
                response = await self.transport.send("POST", url, headers, call.body)
                is_stream, start = await _peek(response, call.request) if listener else (False, b"")
                if listener and is_stream:
                    stream = EventStream(call.endpoint.reader(call.request))
                    await listener.open(record, response, deadline)
                    await _relay(start, response, stream, listener)
                else:
                    body = await transport.read_whole(response, start)
                    completion = read_reply(call.endpoint, call.request, response.status, body)
                    return Reply(completion, response, body)
        except transport.NETWORK_ERRORS as error:
            interruption = transport.error_code(error)
        finally:
            if response is not None:
                response.release()
        if stream is None:
            return Reply(Completion("uncertain", interruption))
        return Reply(stream.completion(interruption), response, bytes(stream.held))


async def _peek(response: Response, request: Request) -> tuple[bool, bytes]:
    """Whether the reply is a stream, and what was read to tell. Some servers mislabel theirs."""
    if not 200 <= response.status < 300:
        return False, b""
    if response.headers.get("content-type", "").startswith("text/event-stream"):
        return True, b""
    if not request.is_stream:
        return False, b""
    start = b""
    while len(start.lstrip()) < SNIFFED_BYTES and not looks_like_events(start):
        if len(start) > MAX_LEADING_BLANKS or not (chunk := await response.content.readany()):
            break
        start += chunk
    return looks_like_events(start), start


async def _relay(start: bytes, response: Response, stream: EventStream, listener: Listener) -> None:
    await listener.write(stream.feed(start))
    while not stream.reader.ended:
        if not (chunk := await response.content.readany()):
            await listener.write(stream.close())
            return
        await listener.write(stream.feed(chunk))
        if stream.buffered_bytes > transport.MAX_REPLY_BYTES:
            raise ReplyTooLarge
