"""Sends a billed request as one attempt, and answers its client."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import Error as DatabaseError

from attempts.calls.journal import LedgerJournal
from attempts.dispatch.dispatcher import Call, Dispatched, Dispatcher, Journal
from attempts.intake.gateway import batches, bodies, objects, requests, responses
from attempts.intake.gateway.client import ClientStream
from attempts.intake.gateway.incoming import Incoming
from attempts.ledger import stored
from attempts.protocols.base import Endpoint
from attempts.protocols.batches import Batch
from attempts.protocols.output_caps import with_output_cap
from attempts.values.completion import Completion
from attempts.values.reservation import BoundedReservation, Reservation
from attempts.values.rows import AttemptRow
from costledger.db.transactions import in_thread
from costledger.errors import Refusal
from costledger.http.bodies import send_whole


@dataclass(slots=True)
class _Capping:
    """Puts in the request the cap on output, if any, with which a budget admitted it."""

    journal: LedgerJournal
    call: Call

    async def begin(self, reservation: Reservation, endpoint: str, claim: str) -> AttemptRow:
        attempt = await self.journal.begin(reservation, endpoint, claim)
        if attempt.added_cap:
            self.call.body = with_output_cap(self.call.request, attempt.added_cap)
            self.call.request.target.headers.pop("content-encoding", None)
        return attempt

    async def finalize(self, attempt_id: UUID, completion: Completion) -> AttemptRow:
        return await self.journal.finalize(attempt_id, completion)


async def meter(dispatcher: Dispatcher, incoming: Incoming, endpoint: Endpoint) -> None:
    journal, call = await _receive(dispatcher, incoming, endpoint)
    upstream = incoming.destination.upstream
    with ClientStream(incoming.receive, incoming.send, incoming.arrived_at) as stream:
        try:
            sent = await dispatcher.dispatch(journal, upstream, call, stream)
        except Refusal as refusal:
            if stream.is_open:
                await stream.fail(upstream.protocol, refusal)
            elif refusal.status == 424:
                attempt = responses.attempt_header(call.reservation.id)
                await responses.refuse(incoming.send, upstream.protocol, refusal, attempt)
            else:
                raise
        else:
            await incoming.destination.learn_from(sent.reply.completion)
            await _answer(incoming, sent, stream)


async def _receive(
    dispatcher: Dispatcher, incoming: Incoming, endpoint: Endpoint
) -> tuple[Journal[AttemptRow], Call]:
    """Every copy of the body that the call keeps is added to its memory."""
    destination, memory = incoming.destination, incoming.memory
    body, decoded = await bodies.receive(incoming.receive, incoming.headers, memory)
    if isinstance(endpoint, Batch):
        return await batches.read_batch(dispatcher, incoming, endpoint, body, decoded)
    read = partial(
        requests.read_call,
        endpoint,
        destination.upstream,
        incoming.headers,
        incoming.target,
        body,
        decoded,
    )
    call = await asyncio.to_thread(read) if len(decoded) > bodies.LARGE_BYTES else read()
    request = call.request
    request.uploads = ()  # Its bounds are all that needed them.
    if request.json is not decoded:
        memory.add(len(request.json))
    if call.body is not body:
        memory.add(len(call.body))
    if destination.is_shared:
        await objects.check_body(incoming, decoded)
    reservation: Any = call.reservation
    if reservation.bounds.continues:
        await _bound_by_earlier_response(incoming, reservation)
    may_be_capped = reservation.max_output_tokens is None or reservation.bounds.misnamed_cap
    return _Capping(destination.journal, call) if may_be_capped else destination.journal, call


async def _bound_by_earlier_response(incoming: Incoming, reservation: BoundedReservation) -> None:
    bounds, provider = reservation.bounds, incoming.destination.upstream.name
    with suppress(DatabaseError):  # Then the hold stays as large, and the ledger has its say.
        if tokens := await in_thread(
            stored.tokens_of, incoming.guild_id, provider, bounds.continues
        ):
            bounds.largest_input += tokens - settings.HOLD_INPUT_TOKENS
            reservation.max_input_tokens = bounds.largest_input


async def _answer(incoming: Incoming, sent: Dispatched[AttemptRow], stream: ClientStream) -> None:
    reply, protocol = sent.reply, incoming.destination.upstream.protocol
    if reply.response is None:
        fault = responses.provider_fault(reply.completion.error)
        await responses.refuse(
            incoming.send, protocol, fault, responses.ledger_headers(sent.record)
        )
    elif not stream.is_open:
        headers = responses.reply_headers(reply.response, sent.record)
        await send_whole(incoming.send, reply.response.status, headers, reply.body)
    elif reply.is_cut:
        await stream.fail(protocol, responses.provider_fault(reply.completion.error))
    else:
        await stream.end(reply.body)
