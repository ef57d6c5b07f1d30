"""What calls leave with a provider: objects that belong to one guild, and work that ends later."""

from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from typing import Annotated

import msgspec
from django.db import models

from attempts.values.completion import Awaiting, Completion
from attempts.values.rows import RETENTION_DAYS, AttemptRow
from costledger import clock, wire
from costledger.db.fields import PortableUuidField, VerbatimField
from guilds.changes import audit, locked
from guilds.models import HOUSE
from guilds.providers import get_provider
from guilds.tenancy import TenantModel

FIRST_CHECK = timedelta(seconds=5)
IDS_PER_QUERY = 500
MAX_ID_LENGTH = 500


class StoredObject(TenantModel):
    """A guild may reach this on the operator's credential. The house's are open to all guilds."""

    pk = models.CompositePrimaryKey("guild", "provider", "object_id")
    provider = VerbatimField(max_length=48)
    object_id = VerbatimField(max_length=MAX_ID_LENGTH)
    kept_until = models.DateField(null=True)
    tokens = models.BigIntegerField(null=True)  # That a call which continues it reads again.

    class Meta(TenantModel.Meta):
        db_table = "stored_objects"
        indexes = [models.Index(fields=["guild", "kept_until"], name="objects_by_expiry")]


class AwaitedWork(TenantModel):
    """A pending attempt whose provider has to be asked for its result."""

    pk = models.CompositePrimaryKey("guild", "attempt_id")
    attempt_id = PortableUuidField()
    provider = VerbatimField(max_length=48)
    object_id = VerbatimField(max_length=200)  # A batch for several models has an attempt for each.
    awaiting = models.JSONField()
    next_check_at = models.DateTimeField(db_index=True)

    class Meta(TenantModel.Meta):
        db_table = "awaited_work"
        indexes = [models.Index(fields=["guild", "object_id"], name="work_by_object")]

    @classmethod
    def of(cls, attempt: AttemptRow, awaiting: Awaiting) -> "AwaitedWork":
        return cls(
            guild_id=attempt.guild_id,
            attempt_id=attempt.uuid,
            provider=attempt.provider,
            object_id=awaiting.id,
            awaiting=msgspec.to_builtins(awaiting),
            next_check_at=clock.now() + FIRST_CHECK,
        )


def objects_of(
    guild_id: str, provider: str, ids: Iterable[str], *, by_call: bool
) -> list[StoredObject]:
    """What a call makes is forgotten with its attempt, by when the provider has dropped it too."""
    expiry = clock.today() + timedelta(RETENTION_DAYS) if by_call else None
    return [
        StoredObject(
            guild_id=guild_id,
            provider=provider,
            object_id=each,
            kept_until=None if each.startswith("file") else expiry,
        )
        for each in set(ids)
    ]


def objects_left_by(attempt: AttemptRow, ending: Completion) -> list[StoredObject]:
    """Owners matter on the operator's credential, and a response's size under a budget."""
    usage, ids = ending.usage, set(ending.made if attempt.operator_paid else ())
    is_sized = attempt.hold_micros and ending.outcome == "success" and not ending.awaits
    sized_id = ending.continuable_id if is_sized and usage.input_tokens else ""
    objects = objects_of(
        attempt.guild_id, attempt.provider, filter(None, ids | {sized_id}), by_call=True
    )
    for each in objects:
        if each.object_id == sized_id:
            each.tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)
    return objects


def tokens_of(guild_id: str, provider: str, object_id: str) -> int | None:
    known = StoredObject.objects.of(guild_id).filter(provider=provider, object_id=object_id)
    return known.values_list("tokens", flat=True).first()


def save_objects(objects: list[StoredObject]) -> None:
    StoredObject.across_guilds.bulk_create(objects, IDS_PER_QUERY, ignore_conflicts=True)


def not_owned(guild_id: str, provider: str, ids: Mapping[str, bool]) -> str | None:
    """One that the guild may not reach. Each says if it is changed, which the house's may not be."""
    asked = sorted(ids)
    reachable = StoredObject.across_guilds.filter(guild_id__in=[guild_id, HOUSE], provider=provider)
    for start in range(0, len(asked), IDS_PER_QUERY):
        some = asked[start : start + IDS_PER_QUERY]
        storable = [each for each in some if each.isprintable() and len(each) <= MAX_ID_LENGTH]
        rows = reachable.filter(object_id__in=storable).values_list("object_id", "guild_id")
        found = {each for each, owner in rows if owner == guild_id or not ids[each]}
        if missing := [each for each in some if each not in found]:
            return missing[0]
    return None


def set_reach(
    guild_id: str, provider_name: str, ids: Collection[str], actor: str, *, given: bool
) -> None:
    """For objects that were made past the gateway, or before it remembered their guilds."""
    provider = get_provider(provider_name).name
    for each in ids:
        wire.convert(each, Annotated[str, wire.printable(MAX_ID_LENGTH)], "An object's id")
    with locked(guild_id):
        StoredObject.objects.of(guild_id).filter(provider=provider, object_id__in=ids).delete()
        if given:
            save_objects(objects_of(guild_id, provider, ids, by_call=False))
        audit(
            guild_id,
            actor,
            "objects.given" if given else "objects.taken",
            provider=provider,
            ids=sorted(ids),
        )
