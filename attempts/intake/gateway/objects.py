"""Keeps guilds that share the operator's credential out of each other's stored objects."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from django.db import Error as DatabaseError

from attempts.intake.gateway.bodies import LARGE_BYTES, is_multipart, read_form
from attempts.intake.gateway.incoming import Incoming
from attempts.ledger import stored
from attempts.ledger.stored import StoredObject
from attempts.ledger.transaction import durably
from attempts.protocols.references import Named, named_in_form, named_in_request
from costledger.db.transactions import in_thread
from costledger.errors import AccountingUnavailable, NotFound


async def check_body(incoming: Incoming, body: bytes) -> None:
    if incoming.target.is_shared and body:
        read = partial(_named_in, incoming.headers, body)
        await check(incoming, await asyncio.to_thread(read) if len(body) > LARGE_BYTES else read())


def _named_in(headers: dict[str, str], body: bytes) -> Named:
    if not is_multipart(headers):
        return named_in_request(body)
    fields = read_form(headers, body).fields.lists()
    return {
        each: False
        for name, values in fields
        for value in values
        for each in named_in_form(name, value)
    }


async def check(incoming: Incoming, ids: Named) -> None:
    """Another guild's object gets the same answer as one that does not exist."""
    if not (ids and incoming.target.is_shared):
        return
    try:
        missing = await in_thread(
            stored.not_owned, incoming.guild_id, incoming.destination.upstream.name, ids
        )
    except DatabaseError:
        raise AccountingUnavailable from None
    if missing is not None:
        raise NotFound(f"This guild has no object {missing[:200]!r}.", "object_not_found")


async def remember(incoming: Incoming, ids: Iterable[str]) -> None:
    provider = incoming.destination.upstream.name
    if objects := stored.objects_of(incoming.guild_id, provider, ids, by_call=False):
        try:
            await in_thread(durably, partial(stored.save_objects, objects))
        except AccountingUnavailable:
            raise AccountingUnavailable(sent=True) from None


async def forget(incoming: Incoming, object_id: str) -> None:
    own = StoredObject.objects.of(incoming.guild_id).filter(
        provider=incoming.destination.upstream.name
    )
    with suppress(DatabaseError):  # The row of a deleted object does no harm.
        await in_thread(own.filter(object_id=object_id).delete)
