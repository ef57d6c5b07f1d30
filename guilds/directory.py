"""Creating, finding and deleting guilds."""

from itertools import takewhile
from typing import Annotated

from django.apps import apps
from django.db import IntegrityError, transaction
from django.db.models import Exists
from django.dispatch import Signal

from costledger import wire
from costledger.db.transactions import delete_in_batches
from costledger.errors import Conflict
from guilds.changes import audit, expire_cached_access, expire_cached_terms, locked, no_such_guild
from guilds.models import HOUSE, SERVICE_KEY_PREFIX, ApiKey, Attachment, AuditRecord, Guild
from guilds.tenancy import TenantModel

GuildId = Annotated[str, wire.matching("[A-Za-z0-9_-]{1,32}", "1 to 32 letters, digits, _ or -")]
GuildName = Annotated[str, wire.printable(100)]

# Sent under the guild's lock when someone other than an operator deletes it. A higher app
# objects by raising a refusal.
member_deleting_guild = Signal()
# Sent under that lock as any guild is closed, and so its attempts will never end.
closing_guild = Signal()
# Sent before a deleted guild's rows go, for data that is kept outside the database.
purging_guild = Signal()


def get_guild(guild_id: str) -> Guild:
    guild = Guild.objects.tenants().filter(id=wire.convert(guild_id, GuildId, "guild")).first()
    if guild is None:
        raise no_such_guild(guild_id)
    return guild


def create_guild(guild_id: str, name: str, actor: str, *, simulated: bool = False) -> Guild:
    wire.convert(guild_id, GuildId, "guild id")
    wire.convert(name, GuildName, "name")
    try:
        with transaction.atomic():
            guild = Guild.objects.create(id=guild_id, name=name, simulated=simulated)
            audit(guild_id, actor, "guild.created", name=name)
    except IntegrityError:
        raise Conflict("guild_exists", f"The guild {guild_id} already exists.") from None
    return guild


def update_guild(guild_id: str, actor: str, *, name: str, active: bool) -> Guild:
    wire.convert(name, GuildName, "name")
    with locked(guild_id) as guild:
        if (guild.name, guild.active) != (name, active):
            guild.name, guild.active = name, active
            guild.save(update_fields=["name", "active"])
            audit(guild_id, actor, "guild.changed", name=name, active=active)
            expire_cached_terms(guild_id)
    return guild


def register_guild(key: ApiKey, guild_id: str, *, name: str, active: bool) -> Guild:
    """Create a guild for a service key, or update one that the key is attached to.

    A bot does this at each start, so it must not undo a pause that a person chose.
    """
    actor = f"key {key.ledger_name}"
    try:
        with transaction.atomic():
            if not Guild.objects.filter(id=guild_id).exists():
                create_guild(guild_id, name, actor)
                Attachment(guild_id=guild_id, key=key).save()
    except Conflict:
        pass  # Another shard of the same bot may have just won the race.
    if not Attachment.objects.of(guild_id).filter(key=key).exists():
        raise no_such_guild(guild_id)
    with locked(guild_id) as guild:
        active = active and (guild.active or _was_paused_by_service_key(guild_id))
        return update_guild(guild_id, actor, name=name, active=active)


def _was_paused_by_service_key(guild_id: str) -> bool:
    """The pause is the first of the latest changes that left it inactive. The rest renamed it."""
    changes = AuditRecord.objects.of(guild_id).filter(action="guild.changed").order_by("-pk")
    while_paused = list(takewhile(lambda change: not change.details["active"], changes))
    return bool(while_paused) and while_paused[-1].actor.startswith(f"key {SERVICE_KEY_PREFIX}")


def delete_guild(guild_id: str, actor: str, *, by_operator: bool) -> None:
    """Close the guild at once. `purge_deleted_guilds` then removes its data."""
    with locked(guild_id) as guild:
        if not by_operator:
            member_deleting_guild.send(Guild, guild_id=guild_id)
        closing_guild.send(Guild, guild_id=guild_id)
        Guild.objects.filter(id=guild_id).update(deleting=True)
        expire_cached_access()
    with locked(HOUSE):
        audit(HOUSE, actor, "guild.deleted", guild=guild_id, name=guild.name)


def purge_deleted_guilds() -> None:
    """The guild's row goes last, so an interrupted purge is found and finished by the next."""
    tables = [model for model in apps.get_models() if issubclass(model, TenantModel)]
    for guild_id in list(Guild.objects.filter(deleting=True).values_list("id", flat=True)):
        purging_guild.send(Guild, guild_id=guild_id)
        # Checked by each delete: another purge may finish first, and the id be taken again.
        doomed = Guild.objects.filter(id=guild_id, deleting=True)
        for table in tables:
            delete_in_batches(table.objects.of(guild_id).filter(Exists(doomed)))
        doomed.delete()
