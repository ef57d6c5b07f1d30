"""Which limits apply to a caller."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from attempts.limits.models import Limit
from attempts.limits.scopes import Scope, WholeGuild
from attempts.values.reservation import STUDENT_ROLES
from attempts.values.rows import AttemptRow
from costledger import clock
from costledger.wire import Amount, Body, Count, Currency, Label, ModelName
from guilds.models import HOUSE
from pricing.money import readable, to_micros


class Limits(Body):
    """Null is no limit."""

    daily_attempts: Count | None = None
    currency: Currency | None = None
    daily_budget: Amount | None = None
    monthly_budget: Amount | None = None
    uncapped: Literal["cap", "refuse"] | None = None
    mode: Literal["block", "student_only"] | None = None
    student_models: Annotated[list[ModelName], Meta(max_length=100)] | None = None
    per_minute: Count | None = None
    in_flight: Count | None = None
    tasks: Annotated[list[Label], Meta(max_length=100)] | None = None
    training: bool | None = None
    exempt: bool | None = None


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

    scope: Scope
    span: Span
    amount: int
    currency: str = ""
    student_models: frozenset[str] = frozenset()  # Empty unless its mode is `student_only`.

    def spares(self, attempt: AttemptRow, other_models: Iterable[str]) -> bool:
        """Any caller can claim a role, so each model that may work on it must be a student's too."""
        return attempt.role in STUDENT_ROLES and self.student_models >= {
            attempt.model,
            *other_models,
        }

    @property
    def is_guild_quota(self) -> bool:
        """Counted in `usage_daily` and not by a meter, because legacy calls use it up too."""
        return isinstance(self.scope, WholeGuild) and not self.currency

    @property
    def title(self) -> str:
        owner = self.scope.possessive
        if self.span is Span.MINUTE:
            return f"{owner} limit for each minute"
        noun = self.scope.noun or ("budget" if self.currency else "quota")
        return f"{owner} {'daily' if self.span is Span.DAY else 'monthly'} {noun}"

    def quantity(self, amount: int) -> str:
        if self.currency:
            return f"{readable(amount)} {self.currency}"
        return f"{amount:,} attempt{'' if amount == 1 else 's'}"


@dataclass(frozen=True, eq=False)
class Rules:
    """All that one key's calls in one guild must keep to."""

    caps: tuple[Cap, ...]
    in_flight: int | None
    tasks: list[str] | None
    training: bool
    may_cap: bool  # A request that does not fit may be given a cap on its output.
    # Events that are known to be stored, so that a cap past a threshold does not rewrite them.
    raised: set[str] = field(default_factory=set)


BUDGET_FIELDS = ("daily_budget", "monthly_budget")
_INHERITED_FIELDS = [
    name for name in Limits.__struct_fields__ if name not in ("currency", "exempt")
]
_CAP_FIELDS = {
    "daily_attempts": Span.DAY,
    "daily_budget": Span.DAY,
    "monthly_budget": Span.MONTH,
    "per_minute": Span.MINUTE,
}


class Setting(NamedTuple):
    """The value that a field has for a scope."""

    name: str
    value: Any
    currency: str  # Of a budget.
    source: Scope


class Policy:
    """The stored limits that bear on one guild: its own, and the house's."""

    def __init__(self, rows: Iterable[Limit]) -> None:
        self._set = {(row.guild_id, row.scope): msgspec.convert(row.values, Limits) for row in rows}

    @classmethod
    def of(cls, guild_id: str) -> "Policy":
        return cls(Limit.across_guilds.filter(guild_id__in=[guild_id, HOUSE]))

    def set_on(self, scope: Scope) -> Limits:
        """Without what it inherits."""
        return self._set.get((scope.guild_id, scope.name)) or Limits()

    def _first_set(self, layers: Iterable[Scope], name: str) -> Setting | None:
        for layer in layers:
            limits = self.set_on(layer)
            if (value := getattr(limits, name)) is not None:
                currency = limits.currency if name in BUDGET_FIELDS else None
                return Setting(name, value, currency or "", layer)
            if limits.exempt and name != "training":  # That flag limits nothing.
                break
        return None

    def _settings(self, layers: Sequence[Scope]) -> dict[str, Setting]:
        found = (self._first_set(layers, name) for name in _INHERITED_FIELDS)
        return {setting.name: setting for setting in found if setting}

    def in_force(self, scope: Scope) -> dict[str, Setting]:
        """By field, each from the first of the scope's layers that sets it."""
        return self._settings(scope.layers())

    def defaults_of(self, scope: Scope) -> dict[str, Setting]:
        """What it would have if it set nothing itself."""
        return self._settings([layer for layer in scope.layers() if layer != scope])

    def value_of(self, scope: Scope, name: str) -> Any:
        setting = self._first_set(scope.layers(), name)
        return setting.value if setting else None

    def caps(self, scope: Scope) -> Iterator[Cap]:
        students: frozenset[str] = frozenset()
        if self.value_of(scope, "mode") == "student_only":
            students = frozenset(self.value_of(scope, "student_models") or ())
        for name, span in _CAP_FIELDS.items():
            if (setting := self._first_set(scope.layers(), name)) is None:
                continue
            if setting.currency:
                micros = to_micros(setting.value)
                yield Cap(scope, span, micros, setting.currency, students)
            else:
                spared = students if span is Span.DAY else frozenset()
                yield Cap(scope, span, setting.value, student_models=spared)

    def rules_for(self, scopes: list[Scope]) -> Rules:
        def first(name: str) -> Any:
            values = (self.value_of(scope, name) for scope in scopes)
            return next((value for value in values if value is not None), None)

        caps = tuple(cap for scope in scopes for cap in self.caps(scope))
        may_cap = all(self.value_of(scope, "uncapped") != "refuse" for scope in scopes)
        return Rules(caps, first("in_flight"), first("tasks"), bool(first("training")), may_cap)
