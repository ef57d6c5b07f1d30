"""Which limits apply to a caller."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from attempts.limits.models import Limit
from attempts.limits.scopes import Scope, WholeGuild
from costledger import clock
from costledger.wire import Amount, Body, Count, Currency, Label
from guilds.models import HOUSE
from pricing.money import readable, to_micros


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

    scope: Scope
    span: Span
    amount: int
    currency: str = ""
    spares_students: bool = False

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
    # Events that are known to be stored, so that a cap past a threshold does not rewrite them.
    raised: set[str] = field(default_factory=set)


_CAP_FIELDS = {
    "daily_attempts": Span.DAY,
    "daily_budget": Span.DAY,
    "monthly_budget": Span.MONTH,
    "per_minute": Span.MINUTE,
}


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

    def _setter(self, scope: Scope, field: str) -> Limits:
        """The first of the scope's layers that sets this field."""
        layers = map(self.set_on, scope.layers())
        return next((each for each in layers if getattr(each, field) is not None), Limits())

    def caps(self, scope: Scope) -> Iterator[Cap]:
        spares_students = self._setter(scope, "mode").mode == "student_only"
        for name, span in _CAP_FIELDS.items():
            layer = self._setter(scope, name)
            amount = getattr(layer, name)
            if isinstance(amount, str):
                yield Cap(scope, span, to_micros(amount), layer.currency or "", spares_students)
            elif amount is not None:
                yield Cap(scope, span, amount, "", spares_students and span is Span.DAY)

    def rules_for(self, scopes: list[Scope]) -> Rules:
        def value_of(field: str) -> Any:
            values = (getattr(self._setter(scope, field), field) for scope in scopes)
            return next((value for value in values if value is not None), None)

        caps = tuple(cap for scope in scopes for cap in self.caps(scope))
        return Rules(caps, value_of("in_flight"), value_of("tasks"), bool(value_of("training")))
