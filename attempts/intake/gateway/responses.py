"""Writes the gateway's answers: the provider's own, a stream, or one of our refusals."""

import asyncio
from contextlib import suppress
from typing import Self
from uuid import UUID

from django.conf import settings

from attempts.dispatch.transport import Response
from attempts.intake.gateway.headers import for_caller
from attempts.protocols.base import Protocol
from attempts.values.rows import AttemptRow
from costledger.errors import LimitReached, Refusal
from costledger.http.bodies import RawHeaders, Receive, Send, send_whole

# The longest wait after which an SDK's own retry is still worth making.
MAX_USEFUL_WAIT_SECONDS = 60


def attempt_header(attempt_id: UUID) -> RawHeaders:
    return [(b"x-costledger-attempt-id", str(attempt_id).encode())]


def ledger_headers(attempt: AttemptRow) -> RawHeaders:
    headers = attempt_header(attempt.uuid)
    if attempt.cost_micros is not None:
        headers.append((b"x-costledger-cost-micros", b"%d" % attempt.cost_micros))
        headers.append((b"x-costledger-currency", attempt.currency.encode()))
        headers.append((b"x-costledger-covered", b"true" if attempt.covered else b"false"))
    if attempt.training:
        headers.append((b"x-costledger-training", b"true"))
    return headers


def reply_headers(response: Response, attempt: AttemptRow) -> RawHeaders:
    return for_caller(response, attempt.operator_paid) + ledger_headers(attempt)


def provider_fault(code: str) -> Refusal:
    status = 504 if code == "timeout" else 502
    return Refusal(code, f"No whole reply came from the provider ({code}).", status)


async def refuse(send: Send, protocol: Protocol, refusal: Refusal, extra: RawHeaders) -> None:
    headers = [
        (b"content-type", b"application/json"),
        (b"x-costledger-error", refusal.code.encode()),
        *extra,
    ]
    worth_retrying = refusal.status >= 500 or refusal.status == 408
    if isinstance(refusal, LimitReached):
        headers.append((b"retry-after", b"%d" % refusal.retry_after_seconds))
        worth_retrying = refusal.retry_after_seconds <= MAX_USEFUL_WAIT_SECONDS
    if not worth_retrying:
        headers.append((b"x-should-retry", b"false"))
    body = protocol.error_body(refusal.status, refusal.code, refusal.detail)
    await send_whole(send, refusal.status, headers, body)


class ClientStream:
    """Watches for the client to leave. A provider that is streaming then gets a short while
    longer to report its usage."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._deadline: asyncio.Timeout | None = None
        self.has_left = False

    def __enter__(self) -> Self:
        self._watcher = asyncio.create_task(self._watch())
        return self

    def __exit__(self, *_: object) -> None:
        self._watcher.cancel()

    @property
    def is_open(self) -> bool:
        return self._deadline is not None

    async def open(self, record: AttemptRow, response: Response, deadline: asyncio.Timeout) -> None:
        self._deadline = deadline
        if self.has_left:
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

    async def _offer(self, **message: object) -> None:
        if self.has_left:
            return
        try:
            await self._send(message)
        except (OSError, RuntimeError):
            self.has_left = True

    async def _watch(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.has_left = True
        self._shorten_deadline()

    def _shorten_deadline(self) -> None:
        if self._deadline is None:
            return
        sooner = asyncio.get_running_loop().time() + settings.STREAM_GRACE_SECONDS
        with suppress(RuntimeError):  # The provider's side may have ended meanwhile.
            self._deadline.reschedule(min(sooner, self._deadline.when() or sooner))
