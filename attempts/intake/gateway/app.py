"""The gateway's ASGI application. One request is one attempt: it never retries."""

import asyncio
import time

from django.db import Error as DatabaseError

from attempts.calls import local_journal
from attempts.calls.destinations import DestinationCache
from attempts.dispatch.dispatcher import Dispatcher
from attempts.intake.gateway import metering, responses
from attempts.intake.gateway.headers import for_provider, read_headers
from attempts.intake.gateway.incoming import (
    PREFIXES,
    Incoming,
    choose_protocol,
    find_route,
    key_in,
    provider_and_path,
)
from attempts.intake.gateway.passing import Passage
from attempts.intake.gateway.queries import query_for_provider
from attempts.ledger.writer import writer
from attempts.protocols.base import Endpoint
from attempts.protocols.openai import OPENAI
from attempts.protocols.protocol import Protocol
from attempts.protocols.routes import Free, Target
from costledger.db.transactions import in_thread
from costledger.errors import Refusal
from costledger.http import bodies, open_files
from costledger.http.bodies import BodyMemory, Receive, Scope, Send
from costledger.http.middleware import check_origin
from costledger.http.shares import Busy, Shares
from costledger.runtime import pauses
from costledger.runtime.metrics import count_readiness_probe
from guilds.keys import digest

READY_TIMEOUT_SECONDS = 2


class Gateway:
    def __init__(self) -> None:
        self._destinations = DestinationCache()
        self._dispatcher = Dispatcher()
        self._calls_in_flight = 0
        # Each call opens a connection, and running out of files would pass for the provider's fault.
        self._slots = Shares(open_files.max_requests(), "calls")

    @staticmethod
    def serves(path: str) -> bool:
        return path.startswith(PREFIXES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        arrived_at, headers = time.monotonic(), read_headers(scope["headers"])
        provider, path = provider_and_path(scope)
        protocol: Protocol = OPENAI
        self._calls_in_flight += 1
        try:
            protocol = await choose_protocol(provider, scope["method"], path, headers)
            match = find_route(protocol, scope["method"], path, headers)
            check_origin(headers.get("origin"), headers.get("host", ""))
            bodies.check_size(int(headers.get("content-length", 0)))
            key, guild_id = (
                key_in(headers, scope["query_string"]),
                headers.get("x-costledger-guild"),
            )
            destination = await self._destinations.get(digest(key), guild_id, protocol, provider)
            is_shared = destination.is_shared
            target = Target(
                path,
                match.places,
                query_for_provider(scope["query_string"], key, is_shared),
                for_provider(headers, key, is_shared),
                "authorization" in headers,
                is_shared,
            )
            memory = BodyMemory(destination.journal.caller.guild_id)
            incoming = Incoming(
                scope, receive, send, headers, arrived_at, destination, target, memory
            )
            await self._serve(incoming, match.route.action)
        except Busy as refusal:  # An idle connection is an open file too.
            await responses.refuse(send, protocol, refusal, [(b"connection", b"close")])
        except Refusal as refusal:
            await responses.refuse(send, protocol, refusal, [])
        except bodies.ClientLeft:
            pass
        finally:
            self._calls_in_flight -= 1

    async def is_ready(self) -> bool:
        try:
            async with asyncio.timeout(READY_TIMEOUT_SECONDS):
                await in_thread(count_readiness_probe)
        except (DatabaseError, TimeoutError):
            return False
        return not writer.is_failing

    def start(self) -> None:
        local_journal.start_replaying()
        pauses.start_watching()

    async def drain(self) -> None:
        """Wait for calls whose clients have left: they have still to be recorded."""
        while self._calls_in_flight:
            await asyncio.sleep(0.05)
        await self._dispatcher.transport.close()

    async def _serve(self, incoming: Incoming, action: object) -> None:
        self._slots.take(incoming.guild_id)
        try:
            if isinstance(action, Endpoint):
                await metering.meter(self._dispatcher, incoming, action)
            elif isinstance(action, Free):
                await Passage(self._dispatcher, incoming, action).run()
        finally:
            incoming.memory.release()
            self._slots.give_back(incoming.guild_id)
