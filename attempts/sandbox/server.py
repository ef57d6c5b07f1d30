"""The sandbox's HTTP server.

A first path segment such as `/delay=0.2,chunks=200` sets its pace. A subclass can answer in any
other way by overriding `answer`.
"""

import asyncio
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self
from urllib.request import getproxies, proxy_bypass

import msgspec
from aiohttp import web

from attempts.protocols import PROTOCOLS, Match, matches_of
from attempts.protocols.base import Endpoint
from attempts.protocols.bedrock import frames
from attempts.protocols.routes import Target
from attempts.sandbox import answers, clouds
from attempts.sandbox.store import Store
from costledger.runtime.loop import LoopThread
from costledger.wire import leniently

_PATH = re.compile(r"(?:/([^/]*=[^/]*))?(/.*)")
EVENTS = "text/event-stream"


class Pace(msgspec.Struct):
    delay: float = 0  # Seconds before the reply.
    chunks: int = 3
    gap: float = 0  # Seconds between a stream's events.


@dataclass
class Asked:
    request: web.BaseRequest
    endpoint: str
    model: Any
    body: bytes
    payload: dict[str, Any]
    pace: Pace
    usage: Any


class Sandbox:
    url: str

    def __init__(self, port: int = 0) -> None:
        self._port = port
        self.store = Store()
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
        """A billed request."""
        if asked.pace.delay:
            await asyncio.sleep(asked.pace.delay)
        reply = self._reply_to(asked)
        if isinstance(reply, dict):
            return json_reply(reply)
        content_type, pieces = reply
        response = web.StreamResponse(headers={"content-type": content_type})
        await response.prepare(asked.request)
        for piece in pieces:
            await response.write(piece)
            if asked.pace.gap:
                await asyncio.sleep(asked.pace.gap)
        return response

    def _reply_to(self, asked: Asked) -> dict[str, Any] | tuple[str, Iterable[bytes]]:
        """Whole, or else the type and the pieces of a stream."""
        endpoint, usage, chunks = asked.endpoint, asked.usage, asked.pace.chunks
        payload = asked.payload | {"model": asked.model}
        action = asked.request.path.rpartition("/")[2].rpartition(":")[2]
        if endpoint == "batch":
            return self.store.add_file_batch(asked.payload)
        if endpoint == "message_batch":
            return self.store.add_message_batch(payload, str(asked.request.url.with_query(None)))
        if endpoint == "speech":
            return "audio/mpeg", [bytes(1000)] * chunks
        if action == "streamGenerateContent":
            as_events = asked.request.query.get("alt") == "sse"
            return EVENTS if as_events else "application/json", clouds.google_stream(
                payload, usage, chunks, as_events
            )
        if action.endswith("-stream"):
            return frames.CONTENT_TYPE, clouds.bedrock_stream(endpoint, payload, usage, chunks)
        if endpoint in clouds.ENDPOINTS:
            return clouds.whole(endpoint, payload, usage)
        reply = answers.whole(endpoint, payload, usage)
        queued = self.store.add_in_background(reply) if payload.get("background") else None
        if payload.get("stream"):
            return EVENTS, answers.stream_of(reply, endpoint, payload, chunks)
        return queued or (self.store.add(reply) if endpoint == "responses" else reply)

    async def answer_free(self, request: web.BaseRequest, match: Match) -> web.StreamResponse:
        store, object_id = self.store, match.places.get("id")
        *_, last = re.split("[/:]", request.path)
        if object_id and object_id not in store.objects:
            return json_reply({"error": {"message": "The sandbox has no such object."}}, 404)
        if object_id and last in ("content", "results"):
            return web.Response(body=store.contents[object_id], content_type="application/binary")
        if object_id:
            act = (
                store.delete
                if request.method == "DELETE"
                else store.cancel
                if last == "cancel"
                else store.read
            )
            return json_reply(act(object_id))
        if request.method == "GET":
            listed = {"data": list(store.objects.values()), "has_more": False}
            return json_reply(answers.models() if "/models" in request.path else listed)
        if last == "files":
            upload: Any = (await request.post())["file"]
            return json_reply(store.add_file(upload.file.read()))
        if last in ("conversations", "vector_stores", "uploads"):
            return json_reply(store.add({"id": answers.new_id(last)}))
        tokens = len(await request.read()) // 4
        counts = dict.fromkeys(("input_tokens", "inputTokens", "totalTokens"), tokens)
        return json_reply({"results": [{"flagged": False}]} if last == "moderations" else counts)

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
        options, path = (
            found.groups("") if (found := _PATH.fullmatch(request.rel_url.raw_path)) else ("", "")
        )
        match = next(
            (each for each in matches_of(path) if request.method in each.route.methods), None
        )
        if match is None:
            return json_reply({"error": {"message": "The sandbox has no such route."}}, 404)
        try:
            if not isinstance(match.route.action, Endpoint):
                return await self.answer_free(request, match)
            body, payload = await _read(request)
            given = dict(option.split("=") for option in options.split(",") if option)
            endpoint = match.route.action.name.removeprefix("vertex_")
            model = Target(places=match.places).model or payload.get("model")
            usage_for = clouds.usage_for if endpoint in clouds.ENDPOINTS else answers.usage_for
            usage, pace = (
                usage_for(endpoint, max(len(body) // 4, 1)),
                msgspec.convert(given, Pace, strict=False),
            )
            return await self.answer(Asked(request, endpoint, model, body, payload, pace, usage))
        except (KeyError, IndexError, TypeError, AttributeError, msgspec.DecodeError):
            return json_reply({"error": {"message": "The sandbox cannot read this request."}}, 400)
        except ConnectionError:
            return web.Response()


async def _read(request: web.BaseRequest) -> tuple[bytes, dict[str, Any]]:
    """What counts as input, and the request's fields."""
    if not request.content_type.startswith("multipart/"):
        body = await request.read()
        return body, leniently(msgspec.json.decode, body)
    form: Any = await request.post()
    if part := form.get("request"):
        body = part.encode() if isinstance(part, str) else bytes(part)
        return body, leniently(msgspec.json.decode, body)
    files = (value.file.read() for value in form.values() if isinstance(value, web.FileField))
    return b"".join(files), {name: value for name, value in form.items() if isinstance(value, str)}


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
