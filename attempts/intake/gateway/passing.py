"""Passes on a request that costs nothing, and so makes no attempt."""

import asyncio

from django.conf import settings

from attempts.calls import awaited
from attempts.calls.awaited import WorkKey
from attempts.dispatch import transport
from attempts.dispatch.dispatcher import Dispatcher
from attempts.intake.gateway import bodies, objects, responses
from attempts.intake.gateway.headers import for_caller
from attempts.intake.gateway.incoming import Incoming
from attempts.protocols.anthropic.batches import with_results_at
from attempts.protocols.base import is_object_id
from attempts.protocols.decoding import dig, value_of
from attempts.protocols.routes import Free
from costledger.errors import Conflict, Forbidden
from costledger.http.bodies import send_whole, until_client_leaves
from costledger.http.exchange import BrokenStream

# For the cost of work that a caller has seen end. A large batch goes on being summed after that.
SETTLING_WAIT_SECONDS = 10


class Passage:
    def __init__(self, dispatcher: Dispatcher, incoming: Incoming, route: Free) -> None:
        self._dispatcher, self._incoming, self._route = dispatcher, incoming, route
        self._method, self._id = incoming.scope["method"], incoming.target.places.get("id")

    async def run(self) -> None:
        incoming, route = self._incoming, self._route
        body = await self._admit()
        upstream = incoming.destination.upstream
        try:
            async with (
                asyncio.timeout(settings.CALL_DEADLINE_SECONDS),
                await self._dispatcher.send(
                    upstream, self._method, incoming.target, body
                ) as response,
            ):
                is_read = (
                    route.makes
                    or route.watches
                    or route.links_to_results
                    or self._method == "DELETE"
                )
                if not is_read or response.content_type == "text/event-stream":
                    await self._relay(response)
                    return
                reply = await transport.read_whole(response)
        except transport.NETWORK_ERRORS as error:
            raise responses.provider_fault(transport.error_code(error)) from None
        if transport.is_success(response):
            reply = await self._learn_from(response, reply)
        await send_whole(
            incoming.send, response.status, for_caller(response, incoming.target.is_shared), reply
        )

    async def _admit(self) -> bytes:
        incoming = self._incoming
        if self._route.is_private and incoming.target.is_shared:
            raise Forbidden(
                "This route would mix guilds' objects on the operator's credential. Ask for each "
                "by its id, or give this guild a credential of its own.",
                "route_refused",
            )
        is_change = self._method != "GET" and not incoming.target.path.endswith("/search")
        await objects.check(incoming, {self._id: is_change} if self._id else {})
        body, decoded = await bodies.receive(incoming.receive, incoming.headers, incoming.memory)
        await objects.check_body(incoming, decoded)
        if self._method == "DELETE" and self._route.watches and not await self._settle():
            raise Conflict(
                "work_pending", "Its cost is not known yet. Cancel it, or let it end, first."
            )
        return body

    async def _settle(self, state: awaited.State | None = None) -> bool:
        key = WorkKey(
            self._incoming.guild_id, self._incoming.destination.upstream.name, self._id or ""
        )
        task = awaited.check(self._dispatcher, key, state)
        await asyncio.wait([task], timeout=SETTLING_WAIT_SECONDS)
        return task.done() and task.result()

    async def _learn_from(self, response: transport.Response, reply: bytes) -> bytes:
        incoming, route = self._incoming, self._route
        if route.makes and incoming.target.is_shared:
            value = value_of(reply)
            await objects.remember(
                incoming,
                filter(is_object_id, (dig(value, *path.split(".")) for path in route.makes)),
            )
        if self._method != "DELETE" and route.watches:
            await self._settle((reply, response.headers))
        elif self._method == "DELETE" and self._id and "part" not in incoming.target.places:
            await objects.forget(incoming, self._id)
        return with_results_at(incoming.gateway_url, reply) if route.links_to_results else reply

    async def _relay(self, response: transport.Response) -> None:
        """As it arrives, because a file may be of any size."""
        send = self._incoming.send
        headers = for_caller(response, self._incoming.target.is_shared)
        # A browser must not run a stored file as a page of our site.
        headers += [(b"content-security-policy", b"sandbox"), (b"x-accel-buffering", b"no")]
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        left = asyncio.create_task(until_client_leaves(self._incoming.receive))
        try:
            async for chunk in response.content.iter_any():
                if left.done():
                    return
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except (*transport.NETWORK_ERRORS, asyncio.CancelledError) as error:
            raise BrokenStream from error
        finally:
            left.cancel()
        if self._route.watches and transport.is_success(response):
            await self._settle()
        await send({"type": "http.response.body"})
