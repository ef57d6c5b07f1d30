"""`/healthz` and `/readyz`. They bypass Django: its threads may be busy, and it checks the host."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec
from django.conf import settings
from django.core.cache import cache

from costledger.http.bodies import Scope, Send, send_whole
from costledger.runtime.outages import outage_errors

PATHS = ("/healthz", "/readyz")
_HEADERS = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]


class Probes:
    def __init__(self, ledger_is_ready: Callable[[], Awaitable[bool]]) -> None:
        self._ledger_is_ready = ledger_is_ready
        self._checking: asyncio.Task[dict[str, str]] | None = None

    async def __call__(self, scope: Scope, send: Send) -> None:
        if scope["method"] not in ("GET", "HEAD"):
            await send_whole(send, 405, [(b"allow", b"GET, HEAD")], b"")
            return
        state = {"status": "ok"} if scope["path"] == "/healthz" else await self._readiness()
        status = 200 if state["status"] == "ok" else 503
        await send_whole(send, status, _HEADERS, msgspec.json.encode(state))

    async def _readiness(self) -> dict[str, str]:
        """Probes need no key, so those that arrive together share one check."""
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._check())
        return await asyncio.shield(self._checking)

    async def _check(self) -> dict[str, str]:
        """Only the database decides: without Redis, the gateway and the reports still work."""
        loop = asyncio.get_running_loop()
        redis = loop.run_in_executor(None, _redis_state) if settings.REDIS_URL else None
        database = "ok" if await self._ledger_is_ready() else "down"
        state = {"status": database, "database": database}
        return state | {"redis": await redis} if redis else state


def _redis_state() -> str:
    try:
        cache.get("ready")
    except outage_errors():
        return "down"
    return "ok"
