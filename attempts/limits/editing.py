"""Reading and changing limits."""

from typing import Any

import msgspec

from attempts.limits.caps import CEILING, GUILD, KEY_DEFAULTS, Limits, key_scope
from attempts.limits.models import Limit
from costledger import wire
from costledger.errors import Invalid
from guilds.changes import audit, locked
from guilds.keys import get_key
from guilds.models import HOUSE

_FOR_ALL = {"dailyAttempts", "currency", "dailyBudget", "monthlyBudget", "mode"}
_FOR_KEYS = _FOR_ALL | {"perMinute", "inFlight", "tasks", "training"}


def fields_for(guild_id: str, scope: str) -> set[str]:
    if scope not in (GUILD, CEILING):
        return _FOR_KEYS
    return _FOR_ALL - {"monthlyBudget"} if (guild_id, scope) == (HOUSE, GUILD) else _FOR_ALL


def scope_of_key(guild_id: str, name: str) -> str:
    return key_scope(get_key(guild_id, name).ledger_name)


def describe_scope(guild_id: str, scope: str) -> str:
    in_house = guild_id == HOUSE
    return {
        GUILD: "the deployment" if in_house else "the guild",
        KEY_DEFAULTS: "each service key" if in_house else "each key",
        CEILING: "each guild's ceiling" if in_house else "the operator's ceiling",
    }.get(scope) or f"the key {scope.removeprefix('key:')}"


def get_limits(guild_id: str, scope: str) -> Limits:
    row = Limit.objects.of(guild_id).filter(scope=scope).first()
    return msgspec.convert(row.values if row else {}, Limits)


def change_limits(guild_id: str, scope: str, changes: bytes, actor: str) -> Limits:
    """Apply a JSON object. Null lifts a limit; one that is left out stays as it is."""
    given = wire.named_fields(changes, Limits)
    for name, value in given.items():
        if value is not None and name not in fields_for(guild_id, scope):
            raise Invalid(f"{name} cannot be set for {describe_scope(guild_id, scope)}.")
    with locked(guild_id):
        before = _without_nulls(msgspec.to_builtins(get_limits(guild_id, scope)))
        after = _without_nulls(before | given)
        if "currency" in after:
            after["currency"] = after["currency"].upper()
        elif after.keys() & {"dailyBudget", "monthlyBudget"}:
            raise Invalid("A budget needs a currency.")
        if after != before:
            limits = Limit.objects.of(guild_id)
            limits.update_or_create(guild_id=guild_id, scope=scope, defaults={"values": after})
            audit(guild_id, actor, "limits.changed", scope=scope, **after)
    return msgspec.convert(after, Limits)


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
