"""The sandbox, failing at random and keeping its own count."""

import asyncio
import random
import time
from collections import Counter
from contextlib import suppress

from aiohttp import web

from attempts.sandbox.server import Sandbox, json_reply

PROBE = "probe"  # The `user` of a request that is always answered well.
FAULTS = {
    "stall": 5,
    "reset": 10,
    "trickle": 2,
    "garbage": 10,
    "broken": 5,
    "endless": 0.2,
    "overloaded": 10,
}


class FaultySandbox(Sandbox):
    def __init__(self, seed):
        super().__init__()
        self._chance, self.is_faulty = random.Random(seed), True
        self.requests, self.input_tokens, self.faults = Counter(), Counter(), Counter()
        self.answered_at = {}
        self.held = set()  # These requests get their answer, a good one, once they are taken out.

    async def answer(self, asked):
        """Each request carries its correlation id as its text."""
        correlation_id = asked.payload["state"]
        self.requests[correlation_id] += 1
        [fault] = self._chance.choices(
            [None, *FAULTS], [1000 - sum(FAULTS.values()), *FAULTS.values()]
        )
        if correlation_id in self.held:
            while correlation_id in self.held:
                await asyncio.sleep(0.02)
        elif fault and self.is_faulty and asked.payload.get("user") != PROBE:
            self.faults[fault] += 1
            with suppress(ConnectionError):
                return await self._misbehave(fault, asked.request)
            return web.Response()
        if asked.request.transport is None:  # The caller is gone, so no usage can reach it.
            return web.Response()
        self.input_tokens[correlation_id] = (
            asked.usage.get("prompt_tokens") or asked.usage["input_tokens"]
        )
        self.answered_at[correlation_id] = time.monotonic()
        return await super().answer(asked)

    async def _misbehave(self, fault, request):
        if fault == "overloaded":
            return json_reply({}, 529)
        if fault == "garbage":
            return web.Response(body=self._chance.randbytes(200))
        if fault in ("trickle", "endless"):
            response = web.StreamResponse()
            await response.prepare(request)
            for _ in range(2000):  # Past the deadline, or past the size limit.
                await response.write(b" " if fault == "trickle" else bytes(65_536))
                await asyncio.sleep(0.2 if fault == "trickle" else 0)
                if not self.is_faulty:
                    break
            return response
        if fault == "stall":
            await asyncio.sleep(3)
        if request.transport:
            request.transport.write(b"not HTTP\r\n\r\n" if fault == "broken" else b"")
            request.transport.abort()
        return web.Response()
