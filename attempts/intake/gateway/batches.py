"""Reads a batch before it is created. It has one attempt, and one hold, for each of its models."""

import asyncio
import dataclasses
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from uuid import UUID

from django.conf import settings
from msgspec.structs import replace

from attempts.calls.journal import LedgerJournal
from attempts.dispatch import transport
from attempts.dispatch.dispatcher import Call, Dispatcher
from attempts.intake.gateway import objects, requests, responses
from attempts.intake.gateway.incoming import Incoming
from attempts.protocols.base import Request
from attempts.protocols.batches import SERVICE_TIER, Batch, Kinds
from attempts.protocols.references import Named, named_in_request
from attempts.values.completion import WITHDRAWN, Completion
from attempts.values.reservation import BoundedReservation, Reservation
from attempts.values.rows import AttemptRow
from costledger import wire
from costledger.errors import Invalid, Refusal

MAX_MODELS = 20
MAX_KINDS = 1000
MAX_REQUESTS = 100_000  # No provider takes more.
ITEMS_PER_TURN = 20


@dataclass(frozen=True)
class BatchJournal:
    """Its attempts begin and end together. The first stands for them all."""

    journal: LedgerJournal
    reservations: list[BoundedReservation]
    kinds: Kinds

    async def begin(self, reservation: Reservation, endpoint: str, claim: str) -> AttemptRow:
        begun: list[AttemptRow] = []
        try:
            for each in self.reservations:
                begun.append(await self.journal.begin(each, endpoint, claim))
        except Refusal:
            unsent = Completion("failure", WITHDRAWN)
            await asyncio.gather(
                *(self.journal.finalize(each.uuid, unsent) for each in begun),
                return_exceptions=True,
            )
            raise
        return begun[0]

    async def finalize(self, attempt_id: UUID, completion: Completion) -> AttemptRow:
        first, *rest = self.reservations
        noted = replace(
            completion, awaits=completion.awaits and self.kinds.noted_in(completion.awaits)
        )
        endings = [self.journal.finalize(first.id, noted)]
        endings += (self.journal.finalize(each.id, completion) for each in rest)
        return (await asyncio.gather(*endings))[0]


async def read_batch(
    dispatcher: Dispatcher, incoming: Incoming, batch: Batch, body: bytes, decoded: bytes
) -> tuple[BatchJournal, Call]:
    request = batch.read_request(decoded, incoming.target)
    if batch.input_path(request):
        await objects.check_body(incoming, decoded)
    upstream, named, kinds = incoming.destination.upstream, Named(), Kinds()
    tagged = requests.reservation_for("batch", upstream, incoming.headers)
    tagged.correlation_id = tagged.correlation_id or tagged.id
    by_model: dict[str, BoundedReservation] = {}
    position = 0
    async with _items(dispatcher, incoming, batch, request) as items:
        async for item in items:
            position += 1
            try:
                _, endpoint, asked = read = batch.read_item(request, item)
                if incoming.target.is_shared:
                    for object_id, is_changed in named_in_request(item).items():
                        named[object_id] = is_changed or named.get(object_id, False)
            except Invalid as refusal:
                raise Invalid(f"Request {position:,} of the batch: {refusal.detail}") from None
            kinds.add(read)
            one = replace(tagged, model=asked.model)
            requests.bound(one, endpoint, asked)
            if asked.model in by_model:
                _add(by_model[asked.model], one)
            else:
                by_model[asked.model] = replace(one, id=uuid.uuid4()) if by_model else one
                one.bounds.service_tier, one.bounds.takes_cap = SERVICE_TIER, False
            if position > MAX_REQUESTS or len(by_model) > MAX_MODELS or len(kinds) > MAX_KINDS:
                raise Invalid(
                    f"A batch may have {MAX_REQUESTS:,} requests, for {MAX_MODELS} models, with "
                    f"{MAX_KINDS:,} different sets of tools and options."
                )
    if not (reservations := list(by_model.values())):
        raise Invalid("The batch has no requests.")
    await objects.check(incoming, named)
    call = Call(batch, reservations[0], request, body, settings.CALL_DEADLINE_SECONDS)
    return BatchJournal(incoming.destination.journal, reservations, kinds), call


def _add(total: BoundedReservation, one: BoundedReservation) -> None:
    for name in ("max_input_tokens", "max_output_tokens"):
        if (more := getattr(one, name)) is not None:
            setattr(total, name, min((getattr(total, name) or 0) + more, wire.MAX_COUNT))
    bounds, added = total.bounds, one.bounds
    bounds.calls += 1
    bounds.uncapped += added.uncapped
    bounds.largest_input = max(bounds.largest_input, added.largest_input)
    bounds.units = Counter(bounds.units) + Counter(added.units) if added.units else bounds.units
    bounds.has_long_cache |= added.has_long_cache
    bounds.bills_declined |= added.bills_declined
    bounds.fallbacks = tuple({*bounds.fallbacks, *added.fallbacks})
    bounds.helpers = tuple({*bounds.helpers, *added.helpers})


@asynccontextmanager
async def _items(
    dispatcher: Dispatcher, incoming: Incoming, batch: Batch, request: Request
) -> AsyncIterator[AsyncIterator[bytes]]:
    if (path := batch.input_path(request)) is None:
        yield _in_turns(batch.items_in(request))
        return
    headers = {
        name: value
        for name, value in incoming.target.headers.items()
        if not name.startswith("content-")
    }
    target = dataclasses.replace(incoming.target, path=path, headers=headers | {"accept": "*/*"})
    try:
        async with (
            asyncio.timeout(settings.CALL_DEADLINE_SECONDS),
            await dispatcher.send(incoming.destination.upstream, "GET", target) as response,
        ):
            if not transport.is_success(response):
                detail = f"The provider answered {response.status} when asked for the batch's file, which its hold needs."
                raise Refusal(
                    "batch_file_unreadable",
                    detail,
                    response.status if response.status >= 400 else 502,
                )
            yield transport.read_lines(response)
    except transport.NETWORK_ERRORS as error:
        raise responses.provider_fault(transport.error_code(error)) from None


async def _in_turns(items: Iterable[bytes]) -> AsyncIterator[bytes]:
    for position, item in enumerate(items):
        if position % ITEMS_PER_TURN == 0:
            await asyncio.sleep(0)  # Let other calls run.
        yield item
