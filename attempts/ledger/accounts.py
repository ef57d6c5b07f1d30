"""Takes guilds' locks, and knows their rates, limits and scans without asking again."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections

from attempts.limits.caps import Policy, Rules
from attempts.limits.models import Limit
from attempts.scans.models import Scan
from guilds.models import HOUSE
from guilds.tenancy import TenantModel
from pricing.book import PriceSource, RateBook
from pricing.models import Rate

MAX_CACHED_GUILDS = 20_000


@dataclass(frozen=True)
class _Terms:
    stamp: str
    rates: RateBook
    limits: list[Limit]
    scans: dict[UUID, Scan]


@dataclass(frozen=True)
class Account:
    stamps: tuple[str, str]
    active: bool
    prices: PriceSource
    policy: Policy
    scans: dict[UUID, Scan]
    _rules: dict[tuple[str, bool], Rules] = field(default_factory=dict)

    def rules_for(self, key: str, operator_paid: bool) -> Rules:
        if (key, operator_paid) not in self._rules:
            self._rules[key, operator_paid] = self.policy.rules_for(key, operator_paid)
        return self._rules[key, operator_paid]


_accounts: dict[str, Account] = {}
_house: dict[str, _Terms] = {}


def lock_accounts(guild_ids: Collection[str]) -> dict[str, Account]:
    """Lock these guilds until the transaction ends. A deleted guild is left out.

    All ledger writes for a guild are made under this lock, always taken in order of id. So the
    code above it meets no races, and two commits cannot deadlock.
    """
    db = connections[DEFAULT_DB_ALIAS]
    with db.cursor() as cursor:
        cursor.execute(
            "SELECT id, active, stamp, (SELECT stamp FROM guilds house WHERE house.id = %s)"
            f" FROM guilds WHERE id IN ({', '.join(['%s'] * len(guild_ids))}) AND NOT deleting"
            f" ORDER BY id{' FOR UPDATE' if db.features.has_select_for_update else ''}",
            [HOUSE, *guild_ids],
        )
        rows = cursor.fetchall()
    # The subquery saw the house before any wait for a lock. Its own row, if locked, is newer.
    house_stamp = next((row[2] for row in rows if row[0] == HOUSE), rows[0][3] if rows else "")
    found, stale = {}, {}
    for guild_id, active, stamp, _ in rows:
        account = _accounts.get(guild_id)
        if account and account.stamps == (stamp, house_stamp):
            found[guild_id] = account
        else:
            stale[guild_id] = (stamp, bool(active))
    return found | _load_accounts(stale, house_stamp) if stale else found


def _load_accounts(guilds: dict[str, tuple[str, bool]], house_stamp: str) -> dict[str, Account]:
    house = _house.get(HOUSE)
    if house is None or house.stamp != house_stamp:
        house = _house[HOUSE] = _load_terms({HOUSE: house_stamp})[HOUSE]
    terms = _load_terms({guild_id: stamp for guild_id, (stamp, _) in guilds.items()})
    loaded = {
        guild_id: Account(
            (own.stamp, house_stamp),
            active=guilds[guild_id][1],
            prices=PriceSource(own.rates, house.rates),
            policy=Policy(guild_id, own.limits, house.limits),
            scans=own.scans,
        )
        for guild_id, own in terms.items()
    }
    if len(_accounts) > MAX_CACHED_GUILDS:
        _accounts.clear()
    _accounts.update(loaded)
    return loaded


def _load_terms(stamps: dict[str, str]) -> dict[str, _Terms]:
    rates, limits, scans = (_by_guild(table, stamps) for table in (Rate, Limit, Scan))
    return {
        guild_id: _Terms(
            stamp,
            RateBook(rates[guild_id]),
            limits[guild_id],
            {scan.id: scan for scan in scans[guild_id]},
        )
        for guild_id, stamp in stamps.items()
    }


def _by_guild(table: type[TenantModel], guild_ids: Iterable[str]) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for row in table.across_guilds.filter(guild_id__in=list(guild_ids)):
        grouped[row.guild_id].append(row)
    return grouped
