"""One attempt, from its committed marker to its committed result."""

import asyncio
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar
from uuid import UUID

from msgspec.structs import replace

from attempts.dispatch import transport
from attempts.dispatch.transport import ReplyTooLarge, Response, Transport
from attempts.protocols.base import Endpoint, Request
from attempts.protocols.output_seen import OutputSeen
from attempts.protocols.protocol import Outgoing
from attempts.protocols.protocol import Protocol as ProviderProtocol
from attempts.protocols.routes import Target
from attempts.protocols.streams import (
    EventStream,
    Stream,
    looks_like_events,
    read_reply,
    reader_for,
)
from attempts.values.completion import CLIENT_LEFT, Completion
from attempts.values.reservation import Reservation
from guilds.presets import Quirks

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

    async def open(
        self, record: Any, response: Response, stream: Stream, deadline: asyncio.Timeout
    ) -> None: ...

    async def write(self, events: bytes) -> None: ...


@dataclass(frozen=True)
class Upstream:
    name: str
    protocol: ProviderProtocol
    base_url: str
    secret: str = field(repr=False)  # Empty for a provider that needs no key.
    quirks: Quirks = field(default_factory=Quirks)

    def outgoing(self, method: str, target: Target, body: bytes = b"") -> Outgoing:
        usual = {"content-type": "application/json"} if body else {}
        headers = {**usual, **target.headers, "accept-encoding": "identity"}
        outgoing = Outgoing(method, self.base_url, target.path, target, headers, body)
        self.protocol.address(outgoing)
        if self.secret:
            self.protocol.authenticate(outgoing, self.secret)
        return outgoing


@dataclass(slots=True)
class Call:
    endpoint: Endpoint
    reservation: Reservation
    request: Request
    body: bytes = field(repr=False)  # As it is sent, which may be compressed or multipart.
    deadline_seconds: float


@dataclass(slots=True)
class Reply:
    completion: Completion
    response: Response | None = None  # None unless a whole reply or a stream arrived.
    body: bytes = field(default=b"", repr=False)  # Of a stream, only the events held back.
    is_cut: bool = False  # A stream stopped early, and has no event of its own to say so.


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
            reply = await self._exchange(journal, upstream, call, listener, record)
        return Dispatched(reply, await journal.finalize(call.reservation.id, reply.completion))

    async def send(
        self, upstream: Upstream, method: str, target: Target, body: bytes = b""
    ) -> Response:
        """With no record: for a request that costs nothing. Release the response once it is read."""
        outgoing = upstream.outgoing(method, target, body)
        return await self.transport.send(method, outgoing.url, outgoing.headers, body)

    async def _exchange(
        self,
        journal: Journal[Any],
        upstream: Upstream,
        call: Call,
        listener: Listener | None,
        record: object,
    ) -> Reply:
        response, stream, interruption, seen = None, None, "", OutputSeen()
        try:
            async with asyncio.timeout(call.deadline_seconds) as deadline:
                response = await self.send(upstream, "POST", call.request.target, call.body)
                framing, start = await _peek(response, call) if listener else (None, b"")
                if not (listener and framing):
                    body = await transport.read_whole(response, start)
                    return Reply(_read(upstream, call, response, body), response, body)
                stream = framing(reader_for(call.endpoint, call.request, response.headers))
                await listener.open(record, response, stream, deadline)
                is_unnoted = call.request.is_background
                async for events in _relay(start, response, stream):
                    if is_unnoted and stream.reader.awaited_id:
                        # Once the client has the id it may ask after the work, or leave.
                        await journal.finalize(call.reservation.id, stream.completion())
                        is_unnoted = False
                    seen.add(events)
                    await listener.write(events)
        except transport.NETWORK_ERRORS as error:
            interruption = transport.error_code(error)
        finally:
            if response is not None:
                response.release()
        if stream is None:
            return Reply(Completion("uncertain", interruption))
        completion, reader = stream.completion(interruption), stream.reader
        is_cut = completion.outcome == "uncertain" and not (reader.ended or reader.failed)
        return Reply(_noting(seen, stream.held, completion), response, bytes(stream.held), is_cut)


def _noting(seen: OutputSeen, rest: bytes | bytearray, completion: Completion) -> Completion:
    if completion.outcome == "success" and completion.usage.is_known and not completion.gaps:
        return completion
    seen.add(bytes(rest))
    return replace(completion, output_seen=seen.max_tokens())


def _read(upstream: Upstream, call: Call, response: Response, body: bytes) -> Completion:
    error = (
        ""
        if transport.is_success(response)
        else upstream.protocol.http_error(response.status, body)
    )
    completion = read_reply(call.endpoint, call.request, body, response.headers, error)
    return _noting(OutputSeen(), body, completion)


async def _peek(response: Response, call: Call) -> tuple[type[Stream] | None, bytes]:
    """How the reply streams, if it does, and what was read to tell. Some servers mislabel theirs."""
    if not transport.is_success(response):
        return None, b""
    if response.headers.get("content-type", "").startswith("text/event-stream"):
        return EventStream, b""
    framing = call.endpoint.framing(call.request, response.headers)
    if framing or not call.request.is_stream:
        return framing, b""
    start = b""
    while len(start.lstrip()) < SNIFFED_BYTES and not looks_like_events(start):
        if len(start) > MAX_LEADING_BLANKS or not (chunk := await response.content.readany()):
            break
        start += chunk
    return EventStream if looks_like_events(start) else None, start


async def _relay(start: bytes, response: Response, stream: Stream) -> AsyncIterator[bytes]:
    yield stream.feed(start)
    while not stream.reader.ended:
        if not (chunk := await response.content.readany()):
            yield stream.close()
            return
        yield stream.feed(chunk)
        if stream.buffered_bytes > transport.MAX_REPLY_BYTES:
            raise ReplyTooLarge
