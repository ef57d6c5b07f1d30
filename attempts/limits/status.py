"""Which limits are in force, and how full each cap is."""

from datetime import datetime
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from attempts.limits.caps import Cap, Policy, Span
from attempts.limits.meters import CapMeters
from attempts.limits.mistakes import warnings
from attempts.limits.refusals import Refusals, recent_refusals
from attempts.limits.scopes import scopes_in_force
from costledger import clock
from costledger.wire import Body, camel


class Gauge(NamedTuple):
    cap: Cap
    spent: int
    held: int
    resets_at: datetime

    @property
    def remaining(self) -> int:
        return max(self.cap.amount - self.spent - self.held, 0)

    def _percent(self, amount: int) -> float:
        return round(min(100 * amount / self.cap.amount, 100), 2) if self.cap.amount else 100

    @property
    def spent_percent(self) -> float:
        return self._percent(self.spent)

    @property
    def used_percent(self) -> float:
        return self._percent(self.spent + self.held)


def _gauges(caps: list[Cap]) -> list[Gauge]:
    now = clock.now()
    meters = CapMeters(caps, now)
    stored = meters.read()
    readings = [(cap, stored[key]) for cap, key in meters.keys.items()]
    return [
        Gauge(cap, r.spent_micros if cap.currency else r.attempts, r.held_micros, cap.span.end(now))
        for cap, r in readings
    ]


def gauges(guild_id: str) -> list[Gauge]:
    policy = Policy.of(guild_id)
    caps = (cap for scope in scopes_in_force(guild_id) for cap in policy.caps(scope))
    return _gauges([cap for cap in caps if cap.span is not Span.MINUTE])


def nearest_budget(guild_id: str) -> Gauge | None:
    budgets = [gauge for gauge in gauges(guild_id) if gauge.cap.currency]
    return max(budgets, key=lambda gauge: gauge.used_percent, default=None)


class LimitInForce(Body):
    scope: Annotated[str, Meta(description="`guild`, `ceiling` or `key:NAME`.")]
    field: str
    value: Any
    currency: str | None
    inherited_from: str | None


class LimitUse(Body):
    """A budget's figures are in millionths. A quota has no currency, and counts attempts."""

    scope: str
    period: Span
    currency: str | None
    amount: str
    spent: str
    held: str
    remaining: str
    resets_at: str

    @classmethod
    def of(cls, gauge: Gauge) -> "LimitUse":
        cap = gauge.cap
        amount, spent, held, left = map(str, (cap.amount, gauge.spent, gauge.held, gauge.remaining))
        resets_at = clock.format_time(gauge.resets_at)
        currency = cap.currency or None
        return cls(cap.scope.name, cap.span, currency, amount, spent, held, left, resets_at)


class LimitStatus(Body):
    in_force: list[LimitInForce]
    use: list[LimitUse]
    refusals: list[Refusals]
    warnings: list[str]


def status_of(guild_id: str) -> LimitStatus:
    """What the Limits page shows."""
    policy = Policy.of(guild_id)
    in_force = [
        LimitInForce(
            scope.name,
            camel(setting.name),
            setting.value,
            setting.currency or None,
            None if setting.source == scope else setting.source.as_source,
        )
        for scope in scopes_in_force(guild_id)
        for setting in policy.in_force(scope).values()
    ]
    use = [LimitUse.of(gauge) for gauge in gauges(guild_id)]
    return LimitStatus(in_force, use, recent_refusals(guild_id), warnings(policy, guild_id))
