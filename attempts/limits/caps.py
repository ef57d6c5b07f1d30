"""Which limits apply to a caller."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from attempts.limits.models import Limit
from costledger import clock
from costledger.wire import Amount, Body, Count, Currency, Label
from guilds.models import HOUSE
from pricing.money import readable, to_micros

# Scopes. In the house, GUILD is the whole deployment and the keys are service keys.
GUILD = "guild"
KEY_DEFAULTS = "keys"
CEILING = "ceiling"  # What the operator will pay for one guild. Only an operator sets it.


def key_scope(key: str) -> str:
    return f"key:{key}"


class Limits(Body):
    """Null is no limit."""

    daily_attempts: Count | None = None
    currency: Currency | None = None
    daily_budget: Amount | None = None
    monthly_budget: Amount | None = None
    mode: Literal["block", "student_only"] | None = None
    per_minute: Count | None = None
    in_flight: Count | None = None
    tasks: Annotated[list[Label], Meta(max_length=100)] | None = None
    training: bool | None = None


class Span(StrEnum):
    MINUTE = "minute"
    DAY = "day"
    MONTH = "month"

    def period(self, at: datetime) -> str:
        return _periods(at)[self]

    def end(self, at: datetime) -> datetime:
        if self is Span.MINUTE:
            return at.replace(second=0, microsecond=0) + timedelta(minutes=1)
        day = at.date()
        return clock.midnight(day + clock.DAY if self is Span.DAY else clock.next_month(day))


@lru_cache(maxsize=1)
def _periods(at: datetime) -> dict[Span, str]:
    text = at.isoformat()
    return {Span.MINUTE: text[:16], Span.DAY: text[:10], Span.MONTH: text[:7]}


@dataclass(frozen=True, eq=False)
class Cap:
    """A number of attempts, or with a currency an amount in micros, for each period."""

    guild_id: str
    scope: str
    span: Span
    amount: int
    currency: str = ""
    spares_students: bool = False

    @property
    def is_guild_quota(self) -> bool:
        """This one is counted in `usage_daily`, which holds legacy calls too."""
        return self.scope == GUILD and self.guild_id != HOUSE and not self.currency

    @property
    def title(self) -> str:
        if self.scope == GUILD:
            owner = "The deployment's" if self.guild_id == HOUSE else "The guild's"
        elif self.scope == CEILING:
            owner = "The operator's"
        else:
            owner = f"The key {self.scope.removeprefix('key:')}'s"
        if self.span is Span.MINUTE:
            return f"{owner} limit for each minute"
        noun = "ceiling" if self.scope == CEILING else "budget" if self.currency else "quota"
        return f"{owner} {'daily' if self.span is Span.DAY else 'monthly'} {noun}"

    def quantity(self, amount: int) -> str:
        if self.currency:
            return f"{readable(amount)} {self.currency}"
        return f"{amount:,} attempt{'' if amount == 1 else 's'}"


@dataclass(frozen=True, eq=False)
class Rules:
    caps: tuple[Cap, ...]
    in_flight: int | None
    tasks: list[str] | None
    training: bool
    # Events that are known to be stored, so that a cap past a threshold does not rewrite them.
    raised: set[str] = field(default_factory=set)


def _by_scope(rows: Iterable[Limit]) -> dict[str, Limits]:
    return {row.scope: msgspec.convert(row.values, Limits) for row in rows}


def _caps(guild_id: str, scope: str, *layers: Limits | None) -> Iterator[Cap]:
    """Each cap comes from the first layer that sets it, in that layer's currency."""
    present = [layer for layer in layers if layer]
    spares = next((layer.mode for layer in present if layer.mode), None) == "student_only"
    for name, span in (
        ("daily_attempts", Span.DAY),
        ("daily_budget", Span.DAY),
        ("monthly_budget", Span.MONTH),
        ("per_minute", Span.MINUTE),
    ):
        layer = next((layer for layer in present if getattr(layer, name) is not None), None)
        if layer is None:
            continue
        amount = getattr(layer, name)
        if name.endswith("budget"):
            yield Cap(guild_id, scope, span, to_micros(amount), layer.currency or "", spares)
        else:
            yield Cap(guild_id, scope, span, amount, "", spares and span is Span.DAY)


class Policy:
    """All limits that bear on one guild."""

    def __init__(self, guild_id: str, own: Iterable[Limit], house: Iterable[Limit]) -> None:
        self.guild_id = guild_id
        self.own = _by_scope(own)
        self.house = _by_scope(house)

    @classmethod
    def of(cls, guild_id: str) -> "Policy":
        return cls(guild_id, Limit.objects.of(guild_id), Limit.objects.of(HOUSE))

    def guild_caps(self) -> Iterator[Cap]:
        return _caps(self.guild_id, GUILD, self.own.get(GUILD))

    def ceiling_caps(self) -> Iterator[Cap]:
        return _caps(self.guild_id, CEILING, self.own.get(CEILING), self.house.get(CEILING))

    def key_caps(self, key: str) -> Iterator[Cap]:
        return _caps(self.guild_id, key_scope(key), *self._key_layers(key))

    def _key_layers(self, key: str) -> list[Limits]:
        """A service key's limits are the operator's to set, and count in each guild apart."""
        source = self.house if key.startswith("service:") else self.own
        return [
            source[scope] for scope in (key_scope(key), KEY_DEFAULTS) if key and scope in source
        ]

    def rules_for(self, key: str, operator_paid: bool) -> Rules:
        caps = [*self.guild_caps(), *self.key_caps(key)]
        if operator_paid:
            caps += [*self.ceiling_caps(), *_caps(HOUSE, GUILD, self.house.get(GUILD))]
        layers = self._key_layers(key)
        in_flight, tasks, training = (
            next((value for layer in layers if (value := getattr(layer, name)) is not None), None)
            for name in ("in_flight", "tasks", "training")
        )
        return Rules(tuple(caps), in_flight, tasks, bool(training))
