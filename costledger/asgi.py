"""The server's one application: the gateway, with Django beside it.

Django runs as WSGI on a fixed pool of threads, which keep their database connections.
"""

import asyncio
from typing import Any

import msgspec
from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import InterfaceError, OperationalError
from django.utils.module_loading import import_string

from costledger.db.transactions import in_thread
from costledger.errors import TooLarge
from costledger.http import bodies
from costledger.http.bodies import Message, Receive, Scope, Send

DJANGO_THREADS = 12

_django: Any = WSGIMiddleware(get_wsgi_application(), workers=DJANGO_THREADS)  # type: ignore[arg-type]
_gateway = import_string(settings.GATEWAY_APPLICATION)()


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan":
        await _lifespan(receive, send)
    elif scope["path"].startswith(("/v1/", "/p/")):
        await _gateway(scope, receive, send)
    else:
        await _call_django(scope, receive, send)


async def _call_django(scope: Scope, receive: Receive, send: Send) -> None:
    """Read the body first: a slow sender holds no thread, and Django needs to know its length."""
    try:
        bodies.check_declared_length(dict(scope["headers"]).get(b"content-length"))
        body = await bodies.read_body(receive)
    except bodies.ClientLeft:
        return
    except TooLarge as refusal:
        error = msgspec.json.encode({"error": refusal.code, "detail": refusal.detail})
        await bodies.send_whole(send, 413, [(b"content-type", b"application/json")], error)
        return

    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    headers = [header for header in scope["headers"] if header[0] != b"content-length"]
    headers.append((b"content-length", b"%d" % len(body)))
    await _django({**scope, "headers": headers}, replay, send)


async def _prepare() -> None:
    """A process that is replaced while the database is down waits for it, and does not give up."""
    from costledger.runtime import startup  # It has models, which need Django set up.

    while True:
        try:
            return await in_thread(startup.prepare)
        except (OperationalError, InterfaceError):
            await asyncio.sleep(0.5)


async def _lifespan(receive: Receive, send: Send) -> None:
    await receive()
    try:
        await _prepare()
    except Exception as error:
        await send({"type": "lifespan.startup.failed", "message": str(error)})
        return
    await send({"type": "lifespan.startup.complete"})
    await receive()
    await _gateway.drain()
    await send({"type": "lifespan.shutdown.complete"})
