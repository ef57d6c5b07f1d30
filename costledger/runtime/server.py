"""Runs the web processes, and beside them the worker and scheduler where there is no Redis."""

import errno
import http.client
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from typing import Any

from django.conf import settings
from django.db import connections
from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from costledger.errors import Invalid
from costledger.http import open_files


def local_url(host: str, port: int) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}"


def check_port(host: str, port: int) -> None:
    """Granian would share a busy port with its owner, and each would get some of the calls."""
    if not 0 < port < 65_536:
        raise Invalid("The port must be from 1 to 65535.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        reason = "The port is in use." if error.errno == errno.EADDRINUSE else error.strerror
        raise Invalid(f"Cannot listen on {host}:{port}. {reason}") from None


def serve(host: str, port: int, workers: int, on_ready: Callable[[], None]) -> None:
    """Returns after SIGTERM or Ctrl-C, once the calls in flight have been recorded."""
    from costledger.celery import embedded_worker  # The web processes import this module too.

    open_files.raise_limit()  # The web processes inherit it.
    server = Granian(
        "costledger.asgi:application",
        address="127.0.0.1" if host == "localhost" else host,
        port=port,
        interface=Interfaces.ASGI,
        workers=workers,
        websockets=False,
        backpressure=open_files.max_connections(),
        respawn_failed_workers=True,
        workers_kill_timeout=round(settings.CALL_DEADLINE_SECONDS) + 10,
        log_level=LogLevels.error,
        log_dictconfig=settings.LOGGING | {"loggers": {"_granian": {"propagate": True}}},
    )
    announce = (local_url(host, port), on_ready)
    threading.Thread(target=_announce_when_ready, args=announce, daemon=True).start()
    with nullcontext() if settings.REDIS_URL else embedded_worker():
        connections.close_all()
        server.serve(target_loader=_load_application, wrap_loader=False)


def _announce_when_ready(url: str, on_ready: Callable[[], None]) -> None:
    while True:
        with suppress(OSError), closing(http.client.HTTPConnection(url[len("http://") :])) as probe:
            probe.request("GET", "/healthz")
            probe.getresponse()
            break
        time.sleep(0.05)
    on_ready()


def _load_application() -> Any:
    """Runs in each web process."""
    from costledger.asgi import application

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=leave_with_parent, daemon=True).start()
    return application
