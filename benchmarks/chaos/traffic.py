"""Clients that remember every answer that they got."""

import asyncio
import random
import uuid
from collections import Counter

import aiohttp

CONNECTIONS = 32
QUESTIONS = {"q": {"type": "noul"}}


class Traffic:
    def __init__(self, urls, keys, seed):
        self._urls, self._keys, self._chance = urls, keys, random.Random(seed)
        self.answers = {}  # Correlation id: the attempt's id, and the cost if the reply gave it.
        self.unconfirmed = set()  # Got 424: sent, with a result that was not committed in time.
        self.queued, self.statuses, self.is_on = [], Counter(), True

    async def run(self):
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(60)) as self._session:
            await asyncio.gather(*(self._keep_calling() for _ in range(CONNECTIONS)))

    async def _keep_calling(self):
        while self.is_on:
            try:
                status = await self._call()
            except (aiohttp.ClientError, TimeoutError):
                status = "no reply"
            self.statuses[status] += 1
            if status in ("no reply", 503):
                await asyncio.sleep(0.1)

    async def _call(self):
        guild_id = self._chance.choices(["open", "capped"], [9, 1])[0]
        kind = self._chance.choices(["call", "stream", "evaluation"], [85, 12, 3])[0]
        url, correlation_id = self._chance.choice(self._urls), str(uuid.uuid4())
        headers = {"Authorization": f"Bearer {self._keys[guild_id]}"}
        if kind == "evaluation":
            comparison = {"state": correlation_id, "questions": QUESTIONS}
            body = {"id": correlation_id, "model": "m", "comparisons": [comparison]}
            async with self._session.post(
                f"{url}/api/g/{guild_id}/evaluations", json=body, headers=headers
            ) as reply:
                if reply.status == 202:
                    self.queued.append(correlation_id)
                return reply.status
        body = {"model": "m", "state": correlation_id, "max_tokens": 20, "stream": kind == "stream"}
        headers["X-Costledger-Correlation-Id"] = correlation_id
        async with self._session.post(
            f"{url}/v1/chat/completions", json=body, headers=headers
        ) as reply:
            content = await reply.read()
        if reply.status == 424:
            self.unconfirmed.add(correlation_id)
        if content.endswith(b"[DONE]\n\n") or (kind == "call" and b'"choices"' in content):
            given = reply.headers
            self.answers[correlation_id] = (
                given["x-costledger-attempt-id"],
                given.get("x-costledger-cost-micros"),
            )
        return reply.status
