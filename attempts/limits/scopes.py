"""What limits can be set on. A scope's `guild_id` and `name` key its limits and its meters."""

from dataclasses import dataclass
from typing import ClassVar

from costledger.errors import NotFound
from guilds.keys import get_key, live_keys
from guilds.models import HOUSE, SERVICE_KEY_PREFIX

_PERIODIC = frozenset({"daily_attempts", "currency", "daily_budget", "monthly_budget", "mode"})
_FOR_KEYS = _PERIODIC | {"per_minute", "in_flight", "tasks", "training"}


@dataclass(frozen=True)
class Scope:
    guild_id: str

    fields: ClassVar[frozenset[str]] = _PERIODIC
    operator_only: ClassVar[bool] = False
    noun: ClassVar[str] = ""  # What its caps are called, if not quotas and budgets.

    @property
    def name(self) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        raise NotImplementedError

    @property
    def possessive(self) -> str:
        """Starts a sentence about one of its caps."""
        return f"T{str(self)[1:]}'s"

    def layers(self) -> tuple["Scope", ...]:
        """Where its limits are set. Each comes from the first layer that has it."""
        return (self,)


class WholeGuild(Scope):
    name = "guild"

    def __str__(self) -> str:
        return "the guild"


@dataclass(frozen=True)
class Deployment(Scope):
    """All that the operator pays for, in every guild."""

    guild_id: str = HOUSE

    name = "guild"
    fields = _PERIODIC - {"monthly_budget"}

    def __str__(self) -> str:
        return "the deployment"


class Ceiling(Scope):
    """What the operator will pay for one guild. The house's is the default for each."""

    name = "ceiling"
    operator_only = True
    possessive = "The operator's"
    noun = "ceiling"

    def __str__(self) -> str:
        return "each guild's ceiling" if self.guild_id == HOUSE else "the operator's ceiling"

    def layers(self) -> tuple[Scope, ...]:
        return self, Ceiling(HOUSE)


class KeyDefaults(Scope):
    name = "keys"
    fields = _FOR_KEYS

    def __str__(self) -> str:
        return "each service key" if self.guild_id == HOUSE else "each key"


@dataclass(frozen=True)
class OneKey(Scope):
    key: str  # As attempts name it.

    fields = _FOR_KEYS

    @classmethod
    def named(cls, guild_id: str, name: str) -> "OneKey":
        return cls(guild_id, get_key(guild_id, name).ledger_name)

    @property
    def name(self) -> str:
        return f"key:{self.key}"

    def __str__(self) -> str:
        return f"the key {self.key}"

    def layers(self) -> tuple[Scope, ...]:
        """The operator sets a service key's limits, though each guild has its own meters."""
        setter = HOUSE if self.key.startswith(SERVICE_KEY_PREFIX) else self.guild_id
        return OneKey(setter, self.key), KeyDefaults(setter)


def whole_of(guild_id: str) -> Scope:
    return Deployment() if guild_id == HOUSE else WholeGuild(guild_id)


def scopes_counting(guild_id: str, key: str, operator_paid: bool) -> list[Scope]:
    """The scopes whose meters count such an attempt, and whose limits can refuse it."""
    scopes: list[Scope] = [WholeGuild(guild_id)]
    if key:
        scopes.append(OneKey(guild_id, key))
    if operator_paid:
        scopes += [Ceiling(guild_id), Deployment()]
    return scopes


def editable_scopes(guild_id: str) -> list[Scope]:
    keys = [OneKey(guild_id, key.ledger_name) for key in live_keys(guild_id)]
    return [whole_of(guild_id), Ceiling(guild_id), KeyDefaults(guild_id), *keys]


def scope_named(guild_id: str, name: str) -> Scope:
    for scope in editable_scopes(guild_id):
        if scope.name == name:
            return scope
    raise NotFound("This guild has no such key.", "key_not_found")
