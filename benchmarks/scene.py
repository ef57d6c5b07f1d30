"""Guilds to measure, and how results are printed. Import it after `Rig.set_up`."""

import statistics
import time

from django.db import connection

from attempts.limits.caps import Limits
from attempts.limits.editing import change_limits
from attempts.limits.scopes import OneKey, WholeGuild
from costledger.wire import Changes
from guilds import directory, keys, providers
from guilds.access import Principal
from pricing.rates.revisions import revise
from pricing.rates.shapes import RateTerms

BUDGET = {"currency": "USD", "daily_budget": "1000000", "monthly_budget": "1000000"}
PACES = {"quick": "", "slow": "delay=0.2", "long": "chunks=200", "drip": "chunks=2000,gap=0.01"}


def add_providers(sandbox_url):
    for name, pace in PACES.items():
        url = f"{sandbox_url}{pace and '/'}{pace}/v1"
        providers.save_provider(name, "openai", url, "benchmark", new=False)
    providers.save_provider("jev", "jev", sandbox_url, "benchmark", new=False)


def add_guild(guild_id, *, budgets=True, credentials=("quick",)):
    """Return an admin key of a new guild with a rate, and with guild and key budgets."""
    directory.create_guild(guild_id, guild_id, "benchmark")
    prices = {"per_million": "0.15", "output_per_million": "0.6", "effective_at": "2020-01-01"}
    revise(guild_id, RateTerms(model="m", currency="USD", **prices), 0, "benchmark")
    for name in credentials:
        providers.set_credential(guild_id, name, "sandbox", "benchmark")
    if budgets:
        set_limits(guild_id, **BUDGET)
        set_limits(guild_id, "bot", **BUDGET)
    return keys.create_key(guild_id, "bot", "admin", "benchmark")


def set_limits(guild_id, key=None, **limits):
    scope = OneKey(guild_id, key) if key else WholeGuild(guild_id)
    change_limits(Principal.operator(guild_id, "benchmark"), scope, Changes.of(Limits, **limits))


def in_turns(*measurements, rounds=3):
    """The median of each measurement, taken in turns so that drift affects all alike."""
    results = [[measure() for measure in measurements] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def report(what, ours, beside, unit, target):
    figures = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in (ours, beside)]
    print(
        f"| {what} | {figures[0]} | {figures[1]} | {unit} | {ours / beside:.2f} | {target} |",
        flush=True,
    )


def analyze():
    """What autovacuum does by itself on a server that has been running for a while."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
