"""Anthropic's counts, and those that compatible servers add in OpenAI's terms."""

from typing import Any

from attempts.protocols import stated_costs
from attempts.protocols.base import Request
from attempts.protocols.cache_writes import split_cache_writes
from attempts.protocols.meter import (
    ALL_CACHE_WRITES,
    PROMPT_TOKENS,
    SHORT_CACHE_WRITES,
    TOTAL_TOKENS,
    Meter,
    Vocabulary,
)
from attempts.values.gaps import Gap

_VOCABULARY = Vocabulary(
    {
        "inputTokens": ("input_tokens",),
        "outputTokens": ("output_tokens", "completion_tokens"),
        PROMPT_TOKENS: ("prompt_tokens",),
        TOTAL_TOKENS: ("total_tokens",),
        "cacheReadTokens": ("cache_read_input_tokens", "cached_tokens"),
        ALL_CACHE_WRITES: ("cache_creation_input_tokens",),
        SHORT_CACHE_WRITES: ("cache_creation.ephemeral_5m_input_tokens",),
        "longCacheWriteTokens": ("cache_creation.ephemeral_1h_input_tokens",),
        "reasoningTokens": ("output_tokens_details.thinking_tokens",),
        "webSearches": ("server_tool_use.web_search_requests",),
        "codeExecutions": ("server_tool_use.code_execution_requests",),
    },
    values=(
        *("service_tier", "speed", "inference_geo", "iterations", "fallback_credit.status.type"),
        *stated_costs.PATHS,
    ),
    free=rf"""
        type | model  # Of a step.
        | server_tool_use\.(web_fetch|tool_search)_requests | fallback_credit\..*
        | {stated_costs.FREE}
    """,
)


def read_counts(usage: Any, request: Request) -> Meter:
    meter = Meter(usage, _VOCABULARY)
    split_cache_writes(meter, request)
    if meter.paths.isdisjoint(("prompt_tokens", "total_tokens", "cached_tokens")):
        # Anthropic's cache counts are in addition to its input count, and ours are within it.
        meter.add("inputTokens", meter.cached_tokens)
    else:
        _count_all_input(meter)
        _check_sums(meter)
    return meter


def _count_all_input(meter: Meter) -> None:
    """A server that speaks in both terms may have the cache within its input count, or not."""
    counts, cached = meter.counts, meter.cached_tokens
    prompt = counts.get(PROMPT_TOKENS)
    has_only_prompt = bool(prompt) and not counts.get("inputTokens")
    if has_only_prompt:
        counts["inputTokens"] = prompt
    if not cached or (given := counts.get("inputTokens")) is None:
        return
    sums = prompt, counts.get(TOTAL_TOKENS, 0) - counts.get("outputTokens", 0)
    has_openais_cache = "cached_tokens" in meter.paths
    if cached > given or given + cached in sums:
        meter.add("inputTokens", cached)
    elif not (has_only_prompt or (has_openais_cache and given in sums)):
        meter.add("inputTokens", cached)
        if has_openais_cache or given == prompt:
            meter.gaps.append(Gap.CACHE_PLACE)


def _check_sums(meter: Meter) -> None:
    counts = meter.counts
    if "inputTokens" not in counts or "outputTokens" not in counts:
        return
    if counts.get(PROMPT_TOKENS, 0) > counts["inputTokens"]:
        meter.gaps.append(Gap.GARBLED.about("prompt_tokens"))
    else:
        meter.count_surplus()
