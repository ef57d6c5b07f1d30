"""Reading and changing limits."""

from typing import Any

import msgspec

from attempts.limits.caps import BUDGET_FIELDS, Limits, Policy
from attempts.limits.mistakes import lacks_students, likely_students
from attempts.limits.models import Limit
from attempts.limits.scopes import Scope
from costledger.errors import Invalid
from costledger.wire import Changes, camel
from guilds.access import Permission, Principal
from guilds.changes import audit, expire_cached_terms, locked


def get_limits(scope: Scope) -> Limits:
    return Policy.of(scope.guild_id).set_on(scope)


def require_may_change(principal: Principal, scope: Scope) -> None:
    principal.require(Permission.MANAGE)
    if scope.operator_only:
        principal.require_operator(scope)


def change_limits(principal: Principal, scope: Scope, changes: Changes[Limits]) -> Limits:
    """Null lifts a limit."""
    require_may_change(principal, scope)
    for name in sorted(changes.named - scope.fields):
        if getattr(changes.values, name) is not None:
            raise Invalid(f"{camel(name)} cannot be set for {scope}.")
    guild_id = scope.guild_id
    with locked(guild_id):
        before = _without_nulls(msgspec.to_builtins(get_limits(scope)))
        after = _without_nulls(before | changes.as_json())
        if "currency" in after:
            after["currency"] = after["currency"].upper()
        if "currency" not in after and any(camel(name) in after for name in BUDGET_FIELDS):
            raise Invalid("A budget needs a currency.")
        if after != before:
            _store(scope, after)
            is_new_mode = before.get("mode") != after.get("mode")
            if (
                is_new_mode
                and lacks_students(Policy.of(guild_id), scope)
                and (students := likely_students(scope))
            ):
                _store(scope, after := after | {"studentModels": students})
            audit(guild_id, principal.actor, "limits.changed", scope=scope.name, **after)
            expire_cached_terms(guild_id)
    return msgspec.convert(after, Limits)


def _store(scope: Scope, values: dict[str, Any]) -> None:
    Limit.objects.of(scope.guild_id).update_or_create(
        guild_id=scope.guild_id, scope=scope.name, defaults={"values": values}
    )


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
