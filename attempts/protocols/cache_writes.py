"""Providers count long-lived cache writes within all writes, and the ledger keeps them apart."""

from collections.abc import Iterator
from typing import Any

from attempts.protocols.base import Request
from attempts.protocols.decoding import value_of
from attempts.protocols.meter import ALL_CACHE_WRITES, SHORT_CACHE_WRITES, Meter
from attempts.values.gaps import Gap


def split_cache_writes(meter: Meter, request: Request) -> None:
    counts = meter.counts
    if ALL_CACHE_WRITES not in counts and SHORT_CACHE_WRITES not in counts:
        return
    long, short = counts.get("longCacheWriteTokens", 0), counts.get(SHORT_CACHE_WRITES, 0)
    unsplit = max(counts.get(ALL_CACHE_WRITES, 0) - long - short, 0)
    counts["cacheWriteTokens"] = short + unsplit
    if unsplit and not long:
        _take_lifetime_from(request, meter)
    elif unsplit and SHORT_CACHE_WRITES in counts:
        meter.gaps.append(Gap.CACHE_LIFETIME)


def _take_lifetime_from(request: Request, meter: Meter) -> None:
    """Where a server reports all writes as one count, only the request shows their kind."""
    if b'"1h"' not in request.json:
        return
    counts, lifetimes = meter.counts, set(lifetimes_in(value_of(request.json)))
    if lifetimes == {"1h"} and not counts.get(SHORT_CACHE_WRITES):
        counts["longCacheWriteTokens"], counts["cacheWriteTokens"] = counts["cacheWriteTokens"], 0
    elif "1h" in lifetimes:
        meter.gaps.append(Gap.CACHE_LIFETIME)


def lifetimes_in(request: Any) -> Iterator[str]:
    unvisited = [request]
    while unvisited:
        value = unvisited.pop()
        if type(value) is list:
            unvisited += value
        elif type(value) is dict:
            unvisited += value.values()
            mark = value.get("cache_control") or value.get("cachePoint")
            if type(mark) is dict and mark.get("type") in ("ephemeral", "default"):
                yield str(mark.get("ttl", "5m"))
