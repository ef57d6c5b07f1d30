"""Runs one request through Django. It holds a thread to compute, and never to wait for a client."""

import asyncio
import io
from collections.abc import Callable, Iterator
from typing import Any

from a2wsgi.wsgi import build_environ
from django.db import close_old_connections

from costledger.http.bodies import RawHeaders, Receive, Scope, Send, send_whole, until_client_leaves
from costledger.http.threads import FairThreads, Lane


class BrokenStream(Exception):
    """It is too late for a refusal. The server cuts the connection, so no client takes it for whole."""


def environ_of(scope: Any, body: bytes = b"") -> Any:
    environ = build_environ(scope, io.BytesIO(body))  # type: ignore[arg-type]
    return {**environ, "CONTENT_LENGTH": str(len(body))}


def raw_headers(headers: Any) -> RawHeaders:
    return [
        (name.lower().encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers
    ]


class Exchange:
    def __init__(self, django: Callable[..., Any], threads: FairThreads, lane: Lane) -> None:
        self._django, self._threads, self._lane = django, threads, lane
        self._status = 500
        self._headers: RawHeaders = []
        self._stream: Any = None

    async def run(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        left = asyncio.create_task(until_client_leaves(receive))
        try:
            content = await self._threads.run(self._lane, self._call, environ_of(scope, body), left)
            if self._stream is not None and scope["method"] != "HEAD":
                await self._relay(iter(self._stream), left, send)
            elif not left.done():
                await send_whole(send, self._status, self._headers, content)
        finally:
            left.cancel()
            if self._stream is not None:
                await self._threads.resume(self._lane, self._stream.close)

    def _call(self, environ: Any, left: asyncio.Task[None]) -> bytes:
        # A write goes on without its client: it may report usage that nobody will send again.
        if left.done() and environ["REQUEST_METHOD"] == "GET":
            return b""
        response = self._django(environ, self._start_response)
        if response.streaming:
            self._stream = response
            return b""
        try:
            return response.content
        finally:
            response.close()

    def _start_response(self, status: str, headers: list[tuple[str, str]]) -> None:
        self._status, self._headers = int(status[:3]), raw_headers(headers)

    async def _relay(self, pieces: Iterator[bytes], left: asyncio.Task[None], send: Send) -> None:
        """Each piece takes a turn of its own, once the client has taken the one before."""
        await send(
            {"type": "http.response.start", "status": self._status, "headers": self._headers}
        )
        while not left.done():
            piece = await self._threads.resume(self._lane, _next_piece, pieces)
            more = piece is not None
            await send({"type": "http.response.body", "body": piece or b"", "more_body": more})
            if not more:
                return


def _next_piece(pieces: Iterator[bytes]) -> bytes | None:
    close_old_connections()  # Any thread may get this piece, so none can leave a cursor open.
    try:
        return next(pieces, None)
    except Exception as error:
        raise BrokenStream from error
