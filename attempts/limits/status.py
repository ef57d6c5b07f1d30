"""How full each cap is."""

from datetime import datetime
from typing import NamedTuple

from attempts.limits.caps import Cap, Policy, Span
from attempts.limits.meters import CapMeters, key_of_refusals, read_meters
from attempts.limits.scopes import Ceiling, OneKey, whole_of
from costledger import clock
from guilds.keys import live_keys
from guilds.models import HOUSE, Attachment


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
    scopes = [whole_of(guild_id)]
    if guild_id != HOUSE:
        attached = [each.key for each in Attachment.objects.of(guild_id).select_related("key")]
        scopes += [Ceiling(guild_id)] if attached else []
        scopes += [OneKey(guild_id, key.ledger_name) for key in live_keys(guild_id) + attached]
    caps = (cap for scope in scopes for cap in policy.caps(scope))
    return _gauges([cap for cap in caps if cap.span is not Span.MINUTE])


def nearest_budget(guild_id: str) -> Gauge | None:
    budgets = [gauge for gauge in gauges(guild_id) if gauge.cap.currency]
    return max(budgets, key=lambda gauge: gauge.used_percent, default=None)


def refusals_today(guild_id: str) -> int:
    key = key_of_refusals(guild_id, clock.today())
    return read_meters([key])[key].refusals
