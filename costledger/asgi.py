"""The server's one application: the gateway, with Django and the probes beside it.

Django runs as WSGI on a fixed pool of threads, which keep their database connections.
"""

import asyncio
import gc

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import InterfaceError, OperationalError
from django.urls import resolve
from django.utils.module_loading import import_string

from costledger.db.transactions import in_thread
from costledger.http import health
from costledger.http.bodies import Receive, Scope, Send
from costledger.http.site import Site

_site = Site(get_wsgi_application())
_gateway = import_string(settings.GATEWAY_APPLICATION)()
_probes = health.Probes(_gateway.is_ready)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "lifespan":
        await _lifespan(receive, send)
    elif _gateway.serves(scope["path"]):
        await _gateway(scope, receive, send)
    elif scope["path"] in health.PATHS:
        await _probes(scope, send)
    else:
        await _site(scope, receive, send)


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
        await in_thread(resolve, "/")  # Imports every view, which would stall the event loop.
    except Exception as error:
        await send({"type": "lifespan.startup.failed", "message": str(error)})
        return
    _gateway.start()
    # A full collection stops every thread, for 100 ms if it has to visit start-up's objects.
    gc.collect()
    gc.freeze()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    await _gateway.drain()
    await _site.drain()
    await send({"type": "lifespan.shutdown.complete"})
