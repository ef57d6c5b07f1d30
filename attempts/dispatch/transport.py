"""HTTP to providers. It follows no redirect, keeps no cookie, and never resends a POST."""

import asyncio
from collections.abc import AsyncIterator
from functools import cached_property, lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from yarl import URL

from attempts.values.completion import NEVER_CONNECTED

MAX_REPLY_BYTES = 64 * 2**20
LINES_READ_BYTES = 32 * 2**10
CONNECT_TIMEOUT_SECONDS = 10
# Shorter than most servers keep an idle connection, so that none closes under a request.
KEEPALIVE_SECONDS = 4

Response = aiohttp.ClientResponse


class ReplyTooLarge(Exception):
    pass


NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError, ReplyTooLarge)
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)


@lru_cache(maxsize=1024)
def _target_and_proxy(address: str) -> tuple[URL, URL | None]:
    """aiohttp's own `trust_env` would look in a thread for each call, and read ~/.netrc too."""
    url, proxies = URL(address, encoded=True), getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.raw_authority):
        return url, None
    return url, URL(proxy if "://" in proxy else f"http://{proxy}")


class Transport:
    """Bound to the event loop that first uses it.

    It is aiohttp, because httpx's pool slows to a crawl with hundreds of calls in flight.
    """

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(
            limit=0, keepalive_timeout=KEEPALIVE_SECONDS, ssl=httpx.create_ssl_context()
        )
        return aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Accept", "Content-Type"),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_SECONDS),
        )

    async def send(self, method: str, url: str, headers: dict[str, str], body: bytes) -> Response:
        """Release the response once it is read."""
        target, proxy = _target_and_proxy(url)
        return await self._session.request(
            method, target, headers=headers, data=body or None, proxy=proxy, allow_redirects=False
        )

    async def close(self) -> None:
        await self._session.close()


async def read_whole(response: Response, start: bytes = b"") -> bytes:
    chunks, size = [start], len(start)
    while size <= MAX_REPLY_BYTES:
        if not (chunk := await response.content.readany()):
            return b"".join(chunks)
        chunks.append(chunk)
        size += len(chunk)
    raise ReplyTooLarge


async def read_lines(response: Response) -> AsyncIterator[bytes]:
    """Of a file of any size. Blank ones are left out."""
    partial = bytearray()
    async for chunk in response.content.iter_chunked(LINES_READ_BYTES):
        partial += chunk
        if b"\n" in chunk:
            *lines, rest = bytes(partial).split(b"\n")
            partial = bytearray(rest)
            for line in filter(bytes.strip, lines):
                yield line
            await asyncio.sleep(0)  # Let other calls run.
        elif len(partial) > MAX_REPLY_BYTES:
            raise ReplyTooLarge
    if partial.strip():
        yield bytes(partial)


def is_success(response: Response) -> bool:
    return 200 <= response.status < 300


def error_code(error: BaseException) -> str:
    if isinstance(error, _NEVER_SENT):
        return NEVER_CONNECTED
    if isinstance(error, ReplyTooLarge):
        return "response_too_large"
    return "timeout" if isinstance(error, TimeoutError) else "network_error"
