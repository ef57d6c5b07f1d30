"""Bedrock's counts, which leave the cache out of the input."""

from typing import Any

from attempts.protocols.base import Request
from attempts.protocols.cache_writes import split_cache_writes
from attempts.protocols.decoding import dig
from attempts.protocols.meter import (
    ALL_CACHE_WRITES,
    SHORT_CACHE_WRITES,
    TOTAL_TOKENS,
    Meter,
    Vocabulary,
)
from attempts.values.gaps import Gap

_VOCABULARY = Vocabulary(
    {
        "inputTokens": ("inputTokens", "inputTokenCount"),
        "outputTokens": ("outputTokens", "outputTokenCount"),
        TOTAL_TOKENS: ("totalTokens",),
        "cacheReadTokens": ("cacheReadInputTokens", "cacheReadInputTokenCount"),
        ALL_CACHE_WRITES: ("cacheWriteInputTokens", "cacheWriteInputTokenCount"),
        SHORT_CACHE_WRITES: ("cacheDetails.5m",),
        "longCacheWriteTokens": ("cacheDetails.1h",),
    },
    free=r"invocationLatency | firstByteLatency",
)


def read_usage(usage: Any, request: Request) -> Meter:
    if type(details := dig(usage, "cacheDetails")) is list:
        usage = usage | {
            "cacheDetails": {str(dig(each, "ttl")): dig(each, "inputTokens") for each in details}
        }
    meter = Meter(usage, _VOCABULARY)
    split_cache_writes(meter, request)
    meter.add("inputTokens", meter.cached_tokens)
    if "outputTokens" in meter.counts:
        meter.count_surplus()
    return meter


def add_conditions(meter: Meter, request: Request, tier: Any, latency: Any) -> None:
    """`tier` and `latency` are as the reply gives them."""
    asked = (tier or request.service_tier, latency == "optimized" and "optimized")
    meter.set_service_tier(*asked)
    if meter.has_work:
        meter.gaps += map(Gap.TOOL.about, request.unpriced_extras)
