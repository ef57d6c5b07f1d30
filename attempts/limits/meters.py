"""What each scope has used in each period."""

from collections.abc import Collection, Iterable, Iterator
from datetime import date, datetime
from functools import lru_cache
from operator import attrgetter
from typing import Any
from uuid import UUID

import msgspec

from attempts.limits.caps import Cap
from attempts.limits.models import Meter
from attempts.limits.quota import QUOTA_DAYS
from attempts.limits.scopes import Ceiling, Deployment, scopes_counting
from attempts.values.rows import Dimensions
from costledger import clock
from costledger.db import bulk
from costledger.db.bulk.statements import Query

MeterKey = tuple[str, str, str, str]  # guild, period, scope, currency
EVER = "ever"


class Reading(msgspec.Struct, gc=False):
    guild_id: str
    period: str
    scope: str
    currency: str
    attempts: int = 0
    spent_micros: int = 0
    held_micros: int = 0

    @property
    def key(self) -> MeterKey:
        return (self.guild_id, self.period, self.scope, self.currency)

    @property
    def amounts(self) -> tuple[int, int, int]:
        return (self.attempts, self.spent_micros, self.held_micros)


METERS = bulk.BulkTable(Meter, Reading, key=("guild_id", "period", "scope", "currency"))


def key_of_cap(cap: Cap, at: datetime) -> MeterKey:
    return (cap.scope.guild_id, cap.span.period(at), cap.scope.name, cap.currency)


def key_of_scan(guild_id: str, scan_id: UUID) -> MeterKey:
    return (guild_id, EVER, f"scan:{scan_id}", "")


@lru_cache(maxsize=8192)
def _keys(
    guild_id: str, day: date, key: str, operator_paid: bool, currency: str
) -> tuple[list[MeterKey], list[MeterKey]]:
    """The meters that count such an attempt, and those that count its money."""
    scopes = [(s.guild_id, s.name) for s in scopes_counting(guild_id, key, operator_paid)]
    periods = (day.isoformat(), day.isoformat()[:7]) if currency else ()
    return (
        [(owner, day.isoformat(), scope, "") for owner, scope in scopes],
        [(owner, period, scope, currency) for owner, scope in scopes for period in periods],
    )


class MeterChanges(dict[MeterKey, Reading]):
    def __missing__(self, key: MeterKey) -> Reading:
        self[key] = Reading(*key)
        return self[key]

    def count(self, of: Dimensions, attempts: int, spent_micros: int, held_micros: int) -> None:
        counting, paying = _keys(of.guild_id, of.day, of.key, of.operator_paid, of.currency)
        if attempts:
            for key in counting:
                self[key].attempts += attempts
            if of.scan_id:
                self[key_of_scan(of.guild_id, of.scan_id)].attempts += attempts
        if spent_micros or held_micros:
            for key in paying:
                change = self[key]
                change.spent_micros += spent_micros
                change.held_micros += held_micros

    def save(self) -> None:
        changed = [change for change in self.values() if any(change.amounts)]
        # Guilds share the house's meters, and must not deadlock.
        changed.sort(key=attrgetter("key"))
        METERS.add(changed, ("attempts", "spent_micros", "held_micros"))


def _query(keys: Collection[MeterKey]) -> Query:
    guilds, periods, scopes = ({key[part] for key in keys} for part in range(3))
    return METERS.query(guild_id=guilds, period=periods, scope=scopes)


def _by_key(readings: list[Reading]) -> MeterChanges:
    return MeterChanges({reading.key: reading for reading in readings})


def read_meters(keys: Collection[MeterKey]) -> MeterChanges:
    """The stored readings. One that does not exist yet reads as zero."""
    return _by_key(bulk.read(_query(keys))[0])


def release_deployment_holds(guild_id: str, **_: Any) -> None:
    """What the deployment holds for a guild is what that guild's ceiling holds."""
    changes = MeterChanges()
    for meter in Meter.objects.of(guild_id).filter(scope=Ceiling.name).exclude(held_micros=0):
        key = (Deployment.guild_id, meter.period, Deployment.name, meter.currency)
        changes[key].held_micros -= meter.held_micros
    changes.save()


class CapMeters:
    """The meters that some caps look at, at some moment."""

    def __init__(self, caps: Iterable[Cap], at: datetime) -> None:
        self.keys = {cap: key_of_cap(cap, at) for cap in caps}
        self._quotas = {key[0]: key for cap, key in self.keys.items() if cap.is_guild_quota}
        self._day = at.date()

    def queries(self) -> tuple[Query, Query]:
        return _query(self.keys.values()), QUOTA_DAYS.query(guild_id=self._quotas, day=[self._day])

    def read(self, rows: list[list[Any]] | None = None) -> MeterChanges:
        """`rows` are the results of `queries`, if they have been run already."""
        meters, days = rows or bulk.read(*self.queries())
        readings = _by_key(meters)
        for quota in days:
            readings[self._quotas[quota.guild_id]].attempts = quota.calls
        return readings


def verify_meters(
    guild_id: str, start: date, expected: MeterChanges, *, at_least: bool = False
) -> Iterator[str]:
    """Compare the days and months that lie wholly after `start`."""
    days = clock.days(start, clock.today() + clock.DAY)
    periods = {day.isoformat() for day in days} | {f"{day:%Y-%m}" for day in days if day.day == 1}
    stored = _by_key(METERS.select(guild_id=[guild_id], period=periods))
    for key in sorted(stored.keys() | expected.keys()):
        if key[0] != guild_id or key[1] not in periods:
            continue
        pairs = zip(stored[key].amounts, expected[key].amounts, strict=True)
        if any(kept < wanted if at_least else kept != wanted for kept, wanted in pairs):
            yield f"{key[1]}: the meter of {key[2]} differs from its attempts"
