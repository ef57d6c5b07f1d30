"""HTTP to providers. It follows no redirect, keeps no cookie, and never resends a POST."""

from collections.abc import AsyncIterator
from functools import lru_cache
from typing import Any

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from attempts.values.completion import NEVER_CONNECTED

MAX_REPLY_BYTES = 64 * 2**20
CONNECT_TIMEOUT_SECONDS = 10


class ReplyTooLarge(Exception):
    pass


NETWORK_ERRORS = (httpx.HTTPError, aiohttp.ClientError, TimeoutError, ReplyTooLarge)

_parse_url = lru_cache(maxsize=1024)(httpx.URL)
_EXTENSIONS = {"timeout": {"connect": CONNECT_TIMEOUT_SECONDS}}


class Transport:
    """Bound to the event loop that first uses it.

    httpx's own pool slows to a crawl with hundreds of calls in flight, so aiohttp's carries the
    requests. httpx's client layer would add only what we must not do: redirects and cookies.
    """

    def __init__(self) -> None:
        limits = httpx.Limits(max_connections=None, keepalive_expiry=4)
        self._pool = AiohttpTransport(limits=limits)

    async def send(
        self, method: str, url: str, headers: dict[str, str], body: bytes
    ) -> httpx.Response:
        # As a stream that is already read, which skips httpx's work on headers that aiohttp adds.
        stream = httpx.ByteStream(body)
        request = httpx.Request(
            method, _parse_url(url), headers=headers, stream=stream, extensions=_EXTENSIONS
        )
        request.read()
        return await self._pool.handle_async_request(request)

    async def close(self) -> None:
        await self._pool.aclose()


def chunks_of(response: httpx.Response) -> AsyncIterator[bytes]:
    if "content-encoding" in response.headers:  # We ask for none, but a server may insist.
        return response.aiter_bytes()
    stream: Any = response.stream
    return aiter(stream)


async def read_whole(response: httpx.Response) -> bytes:
    chunks, size = [], 0
    async for chunk in chunks_of(response):
        size += len(chunk)
        if size > MAX_REPLY_BYTES:
            raise ReplyTooLarge
        chunks.append(chunk)
    return b"".join(chunks)


def error_code(error: BaseException) -> str:
    # httpx-aiohttp calls a dropped connection a ConnectError too, so look at the cause.
    if isinstance(error.__cause__, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return NEVER_CONNECTED
    if isinstance(error, ReplyTooLarge):
        return "response_too_large"
    return "timeout" if isinstance(error, TimeoutError) else "network_error"
