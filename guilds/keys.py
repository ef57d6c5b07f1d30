"""API keys: shown once, stored hashed."""

import hashlib
import re
import secrets
from datetime import datetime

from django.contrib.auth.models import User

from costledger import clock, wire
from costledger.errors import Conflict, Invalid, NotFound, Unauthenticated
from guilds.access import Standing, standings
from guilds.changes import audit, expire_cached_access, locked
from guilds.last_use import note_use
from guilds.models import HOUSE, ApiKey, Attachment, Role

_SHAPE = re.compile(r"cl_[\w-]{43}", re.ASCII)


def digest(secret: str) -> str:
    # The secrets are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def looks_like_key(secret: str) -> bool:
    """Also true of a key that is long gone, or is another deployment's."""
    return bool(_SHAPE.fullmatch(secret))


def is_ours(secret: str) -> bool:
    return looks_like_key(secret) and ApiKey.across_guilds.filter(digest=digest(secret)).exists()


def create_key(guild_id: str, name: str, role: str, actor: str) -> str:
    """Return the new key. A revoked key's name can be reused, and keeps its limits and usage."""
    wire.convert(name, wire.Name, "name")
    if role not in Role.values or (role == Role.SERVICE) != (guild_id == HOUSE):
        raise Invalid("A guild's key has the role client, moderator or admin.")
    secret = f"cl_{secrets.token_urlsafe(32)}"
    with locked(guild_id):
        key = ApiKey.objects.of(guild_id).filter(name=name).first()
        if key and not key.revoked_at:
            raise Conflict("key_exists", f"A key named {name} exists. Revoke it first.")
        key = key or ApiKey(guild_id=guild_id, name=name)
        key.role, key.digest = role, digest(secret)
        key.created_at, key.last_used_at, key.revoked_at = clock.now(), None, None
        key.created_by, key.maker = actor, User.objects.filter(username=actor).first()
        key.save()
        audit(guild_id, actor, "key.created", name=name, role=role)
    return secret


def get_key(guild_id: str, name: str) -> ApiKey:
    key = ApiKey.objects.of(guild_id).filter(name=wire.convert(name, wire.Name, "name")).first()
    if key is None:
        raise NotFound(f"There is no key named {name}.", "key_not_found")
    return key


def revoke_key(guild_id: str, name: str, actor: str, *, made_at: datetime | None = None) -> None:
    """`made_at` tells the key that was meant from a later one of the same name."""
    with locked(guild_id):
        key = get_key(guild_id, name)
        if made_at not in (None, key.created_at):
            detail = f"{name} is a new key now, made by {key.created_by}. It was not revoked."
            raise Conflict("key_replaced", detail)
        if not key.revoked_at:
            key.revoked_at = clock.now()
            key.save(update_fields=["revoked_at"])
            audit(guild_id, actor, "key.revoked", name=name)
            expire_cached_access()


def find_key(key_digest: str) -> ApiKey:
    live = ApiKey.across_guilds.filter(revoked_at=None, guild__deleting=False)
    key = live.select_related("guild").filter(digest=key_digest).first()
    if key is None:
        raise Unauthenticated
    note_use(key_digest)
    return key


def attach_service_key(guild_id: str, name: str, actor: str) -> None:
    key = get_key(HOUSE, name)
    if key.revoked_at:
        raise Conflict("key_revoked", f"The service key {name} is revoked.")
    with locked(guild_id):
        if Attachment.objects.of(guild_id).get_or_create(guild_id=guild_id, key=key)[1]:
            audit(guild_id, actor, "service_key.attached", name=name)


def detach_service_key(guild_id: str, name: str, actor: str) -> None:
    key = get_key(HOUSE, name)
    with locked(guild_id):
        if Attachment.objects.of(guild_id).filter(key=key).delete()[0]:
            audit(guild_id, actor, "service_key.detached", name=name)
            expire_cached_access()


def live_keys(guild_id: str) -> list[ApiKey]:
    return list(ApiKey.objects.of(guild_id).filter(revoked_at=None).order_by("name"))


def keys_with_standing(guild_id: str) -> list[tuple[ApiKey, Standing | None]]:
    """Live keys first. Each has its maker's standing, if it is live and a user made it."""
    found = sorted(ApiKey.objects.of(guild_id), key=lambda key: (bool(key.revoked_at), key.name))
    made_by = {key: key.maker_id for key in found if key.maker_id and not key.revoked_at}
    makers = standings(guild_id, User.objects.filter(pk__in=set(made_by.values())))
    by_id = {user.pk: standing for user, standing in makers.items()}
    return [
        (key, by_id.get(made_by[key], Standing.GONE) if key in made_by else None) for key in found
    ]


def has_service_key(guild_id: str) -> bool:
    return Attachment.objects.of(guild_id).filter(key__revoked_at=None).exists()
