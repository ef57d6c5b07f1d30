"""Takes guilds' locks, and knows their rates, limits and scans without asking again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from attempts.limits.caps import Cap, Policy, Rules
from attempts.limits.models import Limit, Scan
from attempts.limits.scopes import scopes_counting
from attempts.values.rows import Caller
from costledger.db import bulk
from costledger.db.bulk.statements import Query
from guilds.models import HOUSE, Guild
from guilds.tenancy import TenantModel
from pricing.models import Discount
from pricing.rates.book import RateBook
from pricing.rates.list_prices import ListPrices
from pricing.rates.source import PriceSource

MAX_CACHED_GUILDS = 20_000


class _Guild(msgspec.Struct, gc=False):
    id: str
    active: bool
    deleting: bool
    stamp: str


_GUILDS = bulk.BulkTable(Guild, _Guild, key=("id",))


@dataclass(frozen=True)
class _Terms:
    stamp: str
    rates: RateBook
    limits: list[Limit]
    scans: dict[UUID, Scan]
    discounts: list[Discount]
    lists: ListPrices = field(default_factory=ListPrices)  # Only the house's is used.


@dataclass(frozen=True)
class Account:
    """A guild's terms, which hold for as long as its stamp and the house's stay the same."""

    guild_id: str
    stamps: tuple[str, str]
    active: bool
    prices: PriceSource
    policy: Policy
    scans: dict[UUID, Scan]
    _rules: dict[tuple[str, bool], Rules] = field(default_factory=dict)

    def rules_for(self, key: str, operator_paid: bool) -> Rules:
        if (key, operator_paid) not in self._rules:
            scopes = scopes_counting(self.guild_id, key, operator_paid)
            self._rules[key, operator_paid] = self.policy.rules_for(scopes)
        return self._rules[key, operator_paid]


_accounts: dict[str, Account] = {}
_house: dict[str, _Terms] = {}


def caps_of(callers: Iterable[Caller], accounts: dict[str, Account] = _accounts) -> Iterator[Cap]:
    """With no `accounts`, from the cache, which may be stale until the guilds are locked."""
    for caller in callers:
        if account := accounts.get(caller.guild_id):
            yield from account.rules_for(caller.key, caller.operator_paid).caps


class Opened(NamedTuple):
    accounts: dict[str, Account]
    locked_by_others: set[str]
    rows: list[Any]


def open_accounts(guild_ids: Collection[str], *also: Query, skip_locked: bool) -> Opened:
    """Lock these guilds until the transaction ends, then read `also`. Deleted ones are left out.

    All ledger writes for a guild are made under this lock, taken in order of id. So the code above
    it meets no races.
    """
    lock = _GUILDS.query(id=guild_ids).locking(skip_locked=skip_locked)
    locked, guilds, *rows = bulk.read(lock, _GUILDS.query(id={HOUSE, *guild_ids}), *also)
    skipped = {guild.id for guild in guilds if guild.id in guild_ids} - {g.id for g in locked}
    house_stamp = next(guild.stamp for guild in guilds if guild.id == HOUSE)
    found, stale = {}, {}
    for guild in locked:
        if not guild.deleting:
            account = _accounts.get(guild.id)
            if account and account.stamps == (guild.stamp, house_stamp):
                found[guild.id] = account
            else:
                stale[guild.id] = guild
    return Opened(found | _load_accounts(stale, house_stamp) if stale else found, skipped, rows)


def _load_accounts(guilds: dict[str, _Guild], house_stamp: str) -> dict[str, Account]:
    house = _house.get(HOUSE)
    if house is None or house.stamp != house_stamp:
        house = _house[HOUSE] = _load_terms({HOUSE: house_stamp})[HOUSE]
    terms = _load_terms({guild.id: guild.stamp for guild in guilds.values()})
    loaded = {
        guild_id: Account(
            guild_id,
            (own.stamp, house_stamp),
            active=guilds[guild_id].active,
            prices=PriceSource(
                own.rates, house.rates, house.lists, own.discounts + house.discounts
            ),
            policy=Policy(own.limits + house.limits),
            scans=own.scans,
        )
        for guild_id, own in terms.items()
    }
    if len(_accounts) > MAX_CACHED_GUILDS:
        _accounts.clear()
    _accounts.update(loaded)
    return loaded


def _load_terms(stamps: dict[str, str]) -> dict[str, _Terms]:
    limits, scans = _by_guild(Limit, stamps), _by_guild(Scan, stamps)
    rates, discounts = RateBook.of_each(stamps), _by_guild(Discount, stamps)
    return {
        guild_id: _Terms(
            stamp,
            rates[guild_id],
            limits[guild_id],
            {scan.id: scan for scan in scans[guild_id]},
            discounts[guild_id],
        )
        for guild_id, stamp in stamps.items()
    }


def _by_guild(table: type[TenantModel], guild_ids: Iterable[str]) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for row in table.across_guilds.filter(guild_id__in=list(guild_ids)):
        grouped[row.guild_id].append(row)
    return grouped
