"""The gateway's ASGI application. One request is one attempt: it never retries."""

import asyncio
import re
import time

from django.conf import settings
from django.db import Error as DatabaseError

from attempts.calls import local_journal
from attempts.calls.destinations import Destination, DestinationCache
from attempts.dispatch import transport
from attempts.dispatch.dispatcher import Call, Dispatcher
from attempts.intake.gateway import requests, responses
from attempts.intake.gateway.client import ClientStream
from attempts.intake.gateway.headers import for_caller, for_provider, read_headers
from attempts.intake.gateway.queries import query_for_provider
from attempts.ledger.writer import writer
from attempts.protocols import ENDPOINTS, PROTOCOLS, protocol_of_sdk
from attempts.protocols.base import Endpoint, Protocol
from costledger.db.transactions import in_thread
from costledger.errors import AccountingUnavailable, NotFound, Refusal, Unauthenticated
from costledger.http import bodies, open_files
from costledger.http.bodies import BodyMemory, Receive, Scope, Send
from costledger.http.middleware import check_origin
from costledger.http.shares import Busy, Shares
from costledger.runtime import pauses
from costledger.runtime.metrics import count_readiness_probe
from guilds.keys import digest
from guilds.providers import get_provider

MODELS_PATH = "/v1/models"
READY_TIMEOUT_SECONDS = 2
_PROVIDER_PREFIX = re.compile(r"/p/([^/]+)(/.*)")


class Gateway:
    def __init__(self) -> None:
        self._destinations = DestinationCache()
        self._dispatcher = Dispatcher()
        self._calls_in_flight = 0
        # Each call opens a connection, and running out of files would pass for the provider's fault.
        self._slots = Shares(open_files.max_requests(), "calls")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        arrived_at, headers = time.monotonic(), read_headers(scope["headers"])
        prefixed = _PROVIDER_PREFIX.fullmatch(scope["path"])
        provider, path = prefixed.groups() if prefixed else (None, scope["path"])
        endpoint = ENDPOINTS.get(path)
        protocol = endpoint.protocol if endpoint else protocol_of_sdk(headers)
        self._calls_in_flight += 1
        try:
            _check_request(scope["method"], path, headers)
            if provider and not endpoint:
                protocol = await self._protocol_of_provider(provider, protocol)
            key, guild_id = _key_in(headers), headers.get("x-costledger-guild")
            destination = await self._destinations.get(digest(key), guild_id, protocol, provider)
            await self._serve(destination, endpoint, key, headers, arrived_at, scope, receive, send)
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

    async def _serve(
        self,
        destination: Destination,
        endpoint: Endpoint | None,
        key: str,
        headers: dict[str, str],
        arrived_at: float,
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        forwarded = for_provider(headers, key, destination.is_shared)
        used_bearer = "authorization" in headers
        query = query_for_provider(scope["query_string"], key, destination.is_shared)
        guild_id, upstream = destination.journal.caller.guild_id, destination.upstream
        memory = BodyMemory(guild_id)
        self._slots.take(guild_id)
        try:
            if endpoint is None:
                await self._list_models(destination, forwarded, used_bearer, query, send)
                return
            call = await requests.receive_call(
                endpoint, upstream, headers, forwarded, receive, memory
            )
            call.query, call.caller_used_bearer = query, used_bearer
            with ClientStream(receive, send, arrived_at) as stream:
                await self._meter(destination, call, stream, send)
        finally:
            memory.release()
            self._slots.give_back(guild_id)

    async def _meter(
        self, destination: Destination, call: Call, stream: ClientStream, send: Send
    ) -> None:
        protocol = call.endpoint.protocol
        try:
            sent = await self._dispatcher.dispatch(
                destination.journal, destination.upstream, call, stream
            )
        except Refusal as refusal:
            if stream.is_open:
                await stream.end(call.endpoint.error_event(refusal.code, refusal.detail))
            elif refusal.status == 424:
                attempt = responses.attempt_header(call.reservation.id)
                await responses.refuse(send, protocol, refusal, attempt)
            else:
                raise
            return
        reply, completion = sent.reply, sent.reply.completion
        await destination.learn_from(completion)
        if reply.response is None:
            fault = responses.provider_fault(completion.error)
            await responses.refuse(send, protocol, fault, responses.ledger_headers(sent.record))
        elif not stream.is_open:
            headers = responses.reply_headers(reply.response, sent.record)
            await bodies.send_whole(send, reply.response.status, headers, reply.body)
        elif completion.outcome == "uncertain" and not reply.body:
            # Without this, an SDK would take a stream that was cut for one that has ended.
            fault = responses.provider_fault(completion.error)
            await stream.end(call.endpoint.error_event(fault.code, fault.detail))
        else:
            await stream.end(reply.body)

    async def _list_models(
        self,
        destination: Destination,
        forwarded: dict[str, str],
        used_bearer: bool,
        query: str,
        send: Send,
    ) -> None:
        upstream = destination.upstream
        url, headers = upstream.url(MODELS_PATH) + query, upstream.headers(forwarded, used_bearer)
        try:
            async with (
                asyncio.timeout(settings.CALL_DEADLINE_SECONDS),
                await self._dispatcher.transport.send("GET", url, headers, b"") as reply,
            ):
                body = await transport.read_whole(reply)
        except transport.NETWORK_ERRORS as error:
            raise responses.provider_fault(transport.error_code(error)) from None
        await bodies.send_whole(send, reply.status, for_caller(reply, destination.is_shared), body)

    @staticmethod
    async def _protocol_of_provider(name: str, otherwise: Protocol) -> Protocol:
        try:
            return PROTOCOLS[(await in_thread(get_provider, name)).protocol]
        except Refusal:  # Say nothing of providers until the key has been checked.
            return otherwise
        except DatabaseError:
            raise AccountingUnavailable from None


def _check_request(method: str, path: str, headers: dict[str, str]) -> None:
    if path not in ENDPOINTS and path != MODELS_PATH:
        raise NotFound(f"The gateway serves {', '.join(ENDPOINTS)} and {MODELS_PATH}.")
    allowed = "GET" if path == MODELS_PATH else "POST"
    if method != allowed:
        raise Refusal("method_not_allowed", f"{path} takes {allowed}.", 405)
    check_origin(headers.get("origin"), headers.get("host", ""))
    bodies.check_size(int(headers.get("content-length", 0)))


def _key_in(headers: dict[str, str]) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if key := secret.strip() if scheme.lower() == "bearer" else headers.get("x-api-key"):
        return key
    raise Unauthenticated
