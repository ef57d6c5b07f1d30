"""What limits can be set on. A scope's `guild_id` and `name` key its limits and its meters."""

from dataclasses import dataclass
from typing import ClassVar

from costledger.errors import NotFound
from guilds.keys import get_key, live_keys
from guilds.models import HOUSE, SERVICE_KEY_PREFIX, Attachment

_PERIODIC = frozenset({"daily_attempts", "currency", "daily_budget", "monthly_budget"})
_FOR_ALL = _PERIODIC | {"uncapped", "mode", "student_models"}
_FOR_KEYS = _FOR_ALL | {"per_minute", "in_flight", "tasks", "training"}


@dataclass(frozen=True)
class Scope:
    guild_id: str

    limit_fields: ClassVar[frozenset[str]] = _FOR_ALL
    operator_only: ClassVar[bool] = False
    operator_paid_only: ClassVar[bool] = False  # Whether it counts no other attempts.
    counts: ClassVar[str] = ""  # Which calls, for people, where its name does not say.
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

    @property
    def counted(self) -> dict[str, object]:
        """The values that the attempts which it counts have."""
        own: dict[str, object] = {} if self.guild_id == HOUSE else {"guild_id": self.guild_id}
        return own | {"operator_paid": True} if self.operator_paid_only else own

    def layers(self) -> tuple["Scope", ...]:
        """Where its limits are set. Each comes from the first layer that has it."""
        return (self,)

    @property
    def fields(self) -> frozenset[str]:
        """What can be set on it."""
        inherits = self.layers()[-1] != self
        return self.limit_fields | {"exempt"} if inherits else self.limit_fields

    @property
    def is_operators(self) -> bool:
        """Whether the operator sets its limits, and not a guild."""
        return self.layers()[-1].guild_id == HOUSE

    @property
    def as_source(self) -> str:
        """Completes "From …" for a limit that another scope inherits from it."""
        return "the operator" if self.is_operators else "the guild"


class WholeGuild(Scope):
    name = "guild"

    def __str__(self) -> str:
        return "the guild"


@dataclass(frozen=True)
class Deployment(Scope):
    """All that the operator pays for, in every guild."""

    guild_id: str = HOUSE

    name = "guild"
    limit_fields = _FOR_ALL - {"monthly_budget"}
    operator_paid_only = True
    counts = "Counts the operator-paid calls of all guilds together."

    def __str__(self) -> str:
        return "the deployment"


class Ceiling(Scope):
    """What the operator will pay for one guild. The house's is the default for each."""

    name = "ceiling"
    operator_only = operator_paid_only = True
    counts = (
        "Counts only operator-paid calls: those of a service key, unless they use the guild's own "
        "credential. Calls with the guild's own keys do not count."
    )
    as_source = "the operator's default for each guild"
    possessive = "The operator's"
    noun = "ceiling"

    def __str__(self) -> str:
        return "each guild's ceiling" if self.guild_id == HOUSE else "the operator's ceiling"

    def layers(self) -> tuple[Scope, ...]:
        return self, Ceiling(HOUSE)


class KeyDefaults(Scope):
    name = "keys"
    limit_fields = _FOR_KEYS
    counts = "Each key is counted apart, and takes these where it sets none of its own."

    @property
    def as_source(self) -> str:
        return f"the default for {self}"

    def __str__(self) -> str:
        return "each service key" if self.guild_id == HOUSE else "each key"


@dataclass(frozen=True)
class OneKey(Scope):
    key: str  # As attempts name it.

    limit_fields = _FOR_KEYS

    @classmethod
    def named(cls, guild_id: str, name: str) -> "OneKey":
        return cls(guild_id, get_key(guild_id, name).ledger_name)

    @property
    def name(self) -> str:
        return f"key:{self.key}"

    @property
    def counted(self) -> dict[str, object]:
        return super().counted | {"key": self.key}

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


def scopes_in_force(guild_id: str) -> list[Scope]:
    """Those whose meters are the guild's: its own, and the operator's if a service key acts in it."""
    if guild_id == HOUSE:
        return [Deployment()]
    attached = [each.key for each in Attachment.objects.of(guild_id).select_related("key")]
    keys = [OneKey(guild_id, key.ledger_name) for key in live_keys(guild_id) + attached]
    return [WholeGuild(guild_id), *([Ceiling(guild_id)] if attached else []), *keys]


def scope_named(guild_id: str, name: str) -> Scope:
    for scope in editable_scopes(guild_id):
        if scope.name == name:
            return scope
    raise NotFound("This guild has no such key.", "key_not_found")
