"""The sandbox's HTTP server.

A first path segment such as `/delay=0.2,chunks=200` sets its pace. A subclass can answer in any
other way by overriding `answer`.
"""

import asyncio
import os
import re
from dataclasses import dataclass
from typing import Any, Self
from urllib.request import getproxies, proxy_bypass

import msgspec
from aiohttp import web

from attempts.protocols import ENDPOINTS, PROTOCOLS
from attempts.sandbox import answers
from costledger.runtime.loop import LoopThread
from costledger.wire import leniently

_PATH = re.compile(r"(?:/([^/]*=[^/]*))?(/v1/.*)")


class Pace(msgspec.Struct):
    delay: float = 0  # Seconds before the reply.
    chunks: int = 3
    gap: float = 0  # Seconds between a stream's events.


@dataclass
class Asked:
    request: web.BaseRequest
    endpoint: str
    body: bytes
    payload: dict[str, Any]
    pace: Pace
    usage: Any


class Sandbox:
    url: str

    def __init__(self, port: int = 0) -> None:
        self._port = port
        self._loop = LoopThread("sandbox")

    def __enter__(self) -> Self:
        self._loop.run(self._listen())
        _keep_from_proxies(self.url.removeprefix("http://"))
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.run(self._runner.cleanup())

    def base_url(self, protocol: str, pace: str = "") -> str:
        return f"{self.url}{pace and '/'}{pace}{PROTOCOLS[protocol].base_path}"

    async def answer(self, asked: Asked) -> web.StreamResponse:
        if asked.pace.delay:
            await asyncio.sleep(asked.pace.delay)
        if not asked.payload.get("stream"):
            return json_reply(answers.whole(asked.endpoint, asked.payload, asked.usage))
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(asked.request)
        for event in answers.stream(asked.endpoint, asked.payload, asked.usage, asked.pace.chunks):
            await response.write(event)
            if asked.pace.gap:
                await asyncio.sleep(asked.pace.gap)
        return response

    async def _listen(self) -> None:
        def make_request(*parts: Any) -> web.BaseRequest:
            parts += (asyncio.get_running_loop(),)
            return web.BaseRequest(*parts, client_max_size=64 * 2**20)

        server = web.Server(self._handle, request_factory=make_request, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        options, path = found.groups("") if (found := _PATH.fullmatch(request.path)) else ("", "")
        if path == "/v1/models":
            return json_reply(answers.models(for_jev="x-typesafe-sdk" in request.headers))
        if path not in ENDPOINTS:
            return json_reply({"error": {"message": "The sandbox has no such route."}}, 404)
        try:
            if request.content_type.startswith("multipart/"):
                part: Any = (await request.post())["request"]
                body = part.encode() if isinstance(part, str) else bytes(part)
            else:
                body = await request.read()
            given = dict(option.split("=") for option in options.split(",") if option)
            endpoint = ENDPOINTS[path].name
            usage = answers.usage_for(endpoint, input_tokens=max(len(body) // 4, 1))
            pace = msgspec.convert(given, Pace, strict=False)
            return await self.answer(
                Asked(request, endpoint, body, leniently(msgspec.json.decode, body), pace, usage)
            )
        except (KeyError, IndexError, TypeError, AttributeError, msgspec.DecodeError):
            return json_reply({"error": {"message": "The sandbox cannot read this request."}}, 400)
        except ConnectionError:
            return web.Response()


def _keep_from_proxies(authority: str) -> None:
    """For this process and those that it starts. A proxy could not reach our loopback."""
    if (proxies := getproxies()) and not proxy_bypass(authority):
        os.environ["no_proxy"] = ",".join(filter(None, (proxies.get("no"), authority)))


def json_reply(body: Any, status: int = 200, **headers: str) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(body),
        status=status,
        content_type="application/json",
        headers={"x-typesafe-request-id": "req_sandbox", **headers},
    )
