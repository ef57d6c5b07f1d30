"""The way in to Django: decides what a request may take, before its body is read."""

import asyncio
from collections.abc import Callable
from typing import Any

from csp.utils import build_policy
from django.core.handlers.wsgi import WSGIRequest
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest
from django.urls import Resolver404, ResolverMatch, resolve

from costledger.errors import NotFound, Refusal, Unauthenticated
from costledger.http import bodies, demands, errors, open_files
from costledger.http.bodies import BodyMemory, Receive, Scope, Send
from costledger.http.exchange import Exchange, environ_of, raw_headers
from costledger.http.senders import STRANGERS, Senders
from costledger.http.shares import Busy, Shares
from costledger.http.threads import FairThreads, Lane


class Site:
    def __init__(self, django: Callable[..., Any]) -> None:
        self._django = django
        self._threads = FairThreads()
        self._senders = Senders(self._threads)
        self._requests = Shares(open_files.max_requests(), "requests")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = WSGIRequest(environ_of(scope))
        try:
            route = _route_of(request)
            owner = await self._owner_of(request, route)
            await self._serve(scope, route and route.func, owner, receive, send)
        except (Refusal, OperationalError, InterfaceError) as error:
            await _refuse(send, request, errors.as_refusal(error))
        except bodies.ClientLeft:
            pass

    async def drain(self) -> None:
        """Wait for writes whose clients have left."""
        while self._requests.in_use:
            await asyncio.sleep(0.05)

    async def _owner_of(self, request: HttpRequest, route: ResolverMatch | None) -> str:
        if route is None:
            return STRANGERS
        guild_id, is_api = route.kwargs.get("guild", ""), demands.is_api(route.func)
        try:
            return await self._senders.owner_of(request, guild_id, takes_keys=is_api)
        except Unauthenticated:
            if is_api and request.method not in demands.SAFE_METHODS:
                raise
            return STRANGERS

    async def _serve(
        self, scope: Scope, view: Any, owner: str, receive: Receive, send: Send
    ) -> None:
        lane, memory = Lane(owner, demands.work_of(view, scope["method"])), BodyMemory(owner)
        self._requests.take(owner)
        try:
            body = await _read_body(scope, view, owner, memory, receive)
            await Exchange(self._django, self._threads, lane).run(scope, body, receive, send)
        finally:
            memory.release()
            self._requests.give_back(owner)


def _route_of(request: HttpRequest) -> ResolverMatch | None:
    try:
        return resolve(request.path_info)
    except Resolver404:
        if request.method in demands.SAFE_METHODS:
            return None  # It may be a static file.
        raise NotFound("There is nothing at this address.") from None


async def _read_body(
    scope: Scope, view: Any, owner: str, memory: BodyMemory, receive: Receive
) -> bytes:
    method = scope["method"]
    if method in demands.SAFE_METHODS:
        return b""
    if not demands.takes_body(view, method):
        raise Refusal("method_not_allowed", f'Method "{method}" not allowed.', 405)
    declared_size = int(dict(scope["headers"]).get(b"content-length", 0))
    if owner == STRANGERS and declared_size > bodies.SMALL_BODY_BYTES:
        raise Unauthenticated("Sign in, and send the form again.")
    limit = bodies.SMALL_BODY_BYTES if owner == STRANGERS else demands.max_body_bytes(view)
    return await bodies.read_body(receive, declared_size, memory, limit)


async def _refuse(send: Send, request: HttpRequest, refusal: Any) -> None:
    """With the headers that Django's middleware would have added."""
    response = errors.respond(request, refusal)
    response["Cache-Control"] = "no-store"
    response["Content-Security-Policy"] = build_policy()
    response["X-Content-Type-Options"] = "nosniff"
    if isinstance(refusal, Busy):
        response["Connection"] = "close"  # An idle connection is an open file too.
    await bodies.send_whole(send, refusal.status, raw_headers(response.items()), response.content)
