"""The client's end of a call: whether it is still there, and the stream that it gets."""

import asyncio
import time
from contextlib import suppress
from typing import Self

from django.conf import settings

from attempts.dispatch.transport import Response
from attempts.intake.gateway.responses import reply_headers
from attempts.protocols.protocol import Protocol
from attempts.protocols.streams import Stream
from attempts.values.rows import AttemptRow
from costledger.errors import Refusal
from costledger.http.bodies import Receive, Send, until_client_leaves
from costledger.http.exchange import BrokenStream

# Watching a client costs a twentieth of a call, so it begins only once the call has waited so
# long, or streams.
LONG_WAIT_SECONDS = 0.25
NOTICE_SECONDS = 0.05  # For the HTTP server to tell of a client that has already left.


class ClientStream:
    """If the client leaves a stream, the provider gets a short while longer to report its usage."""

    def __init__(self, receive: Receive, send: Send, arrived_at: float) -> None:
        self._receive, self._send, self._arrived_at = receive, send, arrived_at
        self._watcher: asyncio.Task[None] | None = None
        self._deadline: asyncio.Timeout | None = None
        self._has_left = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._watcher:
            self._watcher.cancel()

    def _start_watching(self) -> asyncio.Task[None]:
        self._watcher = self._watcher or asyncio.create_task(self._watch())
        return self._watcher

    async def is_gone(self) -> bool:
        if time.monotonic() - self._arrived_at > LONG_WAIT_SECONDS:
            await asyncio.wait([self._start_watching()], timeout=NOTICE_SECONDS)
        return self._has_left

    @property
    def is_open(self) -> bool:
        return self._deadline is not None

    async def open(
        self, record: AttemptRow, response: Response, stream: Stream, deadline: asyncio.Timeout
    ) -> None:
        self._stream, self._deadline = stream, deadline
        self._start_watching()
        if self._has_left:
            self._shorten_deadline()
        headers = [
            *reply_headers(response, record),
            (b"cache-control", b"no-cache"),
            (b"x-accel-buffering", b"no"),
        ]
        await self._offer(type="http.response.start", status=response.status, headers=headers)

    async def write(self, events: bytes) -> None:
        if events:
            await self._offer(type="http.response.body", body=events, more_body=True)

    async def end(self, last_events: bytes) -> None:
        await self._offer(type="http.response.body", body=last_events)

    async def fail(self, protocol: Protocol, refusal: Refusal) -> None:
        """Without this, an SDK would take a stream that was cut for one that has ended."""
        event = self._stream.error_event(protocol, refusal.code, refusal.detail)
        if event is None and not self._has_left:
            raise BrokenStream(refusal.code)
        await self.end(event or b"")

    async def _offer(self, **message: object) -> None:
        if self._has_left:
            return
        try:
            await self._send(message)
        except (OSError, RuntimeError):
            self._has_left = True

    async def _watch(self) -> None:
        await until_client_leaves(self._receive)
        self._has_left = True
        self._shorten_deadline()

    def _shorten_deadline(self) -> None:
        if self._deadline is None:
            return
        sooner = asyncio.get_running_loop().time() + settings.STREAM_GRACE_SECONDS
        with suppress(RuntimeError):  # The provider's side may have ended meanwhile.
            self._deadline.reschedule(min(sooner, self._deadline.when() or sooner))
