"""OpenAI's usage, with the names that compatible servers give to the same counts."""

from typing import Any

from attempts.protocols import stated_costs
from attempts.protocols.base import Request
from attempts.protocols.cache_writes import split_cache_writes
from attempts.protocols.meter import (
    ALL_CACHE_WRITES,
    SERVER_TOOL_CALLS,
    SHORT_CACHE_WRITES,
    TOTAL_TOKENS,
    Meter,
    Vocabulary,
)
from attempts.values.gaps import Gap

_IN = (
    "prompt_tokens_details.",
    "input_tokens_details.",
    "prompt_token_details.",
    "input_token_details.",
)
_OUT = ("completion_tokens_details.", "output_tokens_details.")
_TOOLS = ("server_tool_use.", "server_tool_use_details.")
_MODALITIES = {name: f"{name.lower()}_tokens" for name in ("Text", "Audio", "Image", "Video")}
_XAI_TOOLS = "server_side_tool_usage_details."


def _under(places: tuple[str, ...], *names: str) -> tuple[str, ...]:
    return tuple(place + name for place in places for name in names)


def _cache(*names: str) -> tuple[str, ...]:
    return _under(("", *_IN), *names)


_VOCABULARY = Vocabulary(
    {
        "inputTokens": ("prompt_tokens", "input_tokens"),
        "outputTokens": ("completion_tokens", "output_tokens"),
        TOTAL_TOKENS: ("total_tokens",),
        "cacheReadTokens": _cache(
            *("cached_tokens", "num_cached_tokens", "prompt_cache_hit_tokens"),
            *("cache_read_input_tokens", "cache_read_tokens", "cached_prompt_tokens"),
        ),
        ALL_CACHE_WRITES: _cache(
            *("cache_write_tokens", "cache_write_input_tokens"),
            *("cache_creation_tokens", "cache_creation_input_tokens"),
        ),
        SHORT_CACHE_WRITES: _cache(
            "cache_write_tokens_details.ttl_30m_tokens",
            "cache_creation.ephemeral_5m_input_tokens",
            "cache_creation_token_details.ephemeral_5m_input_tokens",
        ),
        "longCacheWriteTokens": _cache(
            "cache_write_tokens_details.ttl_12h_tokens",
            "cache_creation.ephemeral_1h_input_tokens",
            "cache_creation_token_details.ephemeral_1h_input_tokens",
        ),
        "reasoningTokens": ("reasoning_tokens", *_under(_OUT, "reasoning_tokens")),
        **{f"input{m}Tokens": _under(_IN, field) for m, field in _MODALITIES.items()},
        **{f"output{m}Tokens": _under(_OUT, field) for m, field in _MODALITIES.items()},
        **{
            f"cache{m}ReadTokens": _under(_IN, f"cached_tokens_details.{field}")
            for m, field in _MODALITIES.items()
        },
        "outputCitationTokens": ("citation_tokens",),
        "inputAudioSeconds": ("prompt_audio_seconds",),
        "audioSeconds": ("seconds", "audio_seconds"),
        "webSearches": (
            *_under(_TOOLS, "web_search_requests"),
            *_under(_IN, "web_search_requests"),
            *("num_search_queries", f"{_XAI_TOOLS}web_search_calls"),
            "tool_calls_details.search_web.invocation",
        ),
        "socialSearches": (f"{_XAI_TOOLS}x_search_calls",),
        "storageSearches": (f"{_XAI_TOOLS}file_search_calls", f"{_XAI_TOOLS}document_search_calls"),
        "codeExecutions": (f"{_XAI_TOOLS}code_interpreter_calls",),
        SERVER_TOOL_CALLS: (*_under(_TOOLS, "tool_calls_executed"), "num_server_side_tools_used"),
    },
    values=(
        *("service_tier", "speed", "inference_geo", "search_context_size"),
        *("extra_properties.google.traffic_type", *stated_costs.PATHS),
    ),
    free=rf"""
        prompt_cache_miss_tokens | request_count | type | .*\.cache_type
        | .*\.(accepted|rejected)_prediction_tokens  # Both are within the output count.
        | server_tool_use(_details)?\.(tool_calls_requested|web_fetch_requests)
        # vLLM's and xAI's other views of the same tokens.
        | .*\.(input|cached|output|tool_output)_tokens_per_turn
        | context_details\.(input|output)_tokens
        # How fast it went.
        | (queue|prompt|completion|total|start|end)_time | time_to_first_token\w* | total_latency
        | \w+_per_sec(ond)?(_\w+)? | acceptance_rate | latency_checkpoint\..*
        | is_last_response | stop_reason
        | {stated_costs.FREE}
    """,
)
_TOOL_UNITS = ("webSearches", "socialSearches", "storageSearches", "codeExecutions")
# Anthropic's names, under which a count is left out of the input unless a proxy has added it in.
_ANTHROPICS_NAMES = {"cache_read_input_tokens", "cache_creation_input_tokens"}


def read_usage(usage: Any, request: Request, served_model: Any, reply_tier: Any = None) -> Meter:
    meter = Meter(usage, _VOCABULARY)
    counts, said = meter.counts, meter.values
    split_cache_writes(meter, request)
    _add_what_lies_outside(meter, is_gemini="gemini" in f"{served_model} {request.model}".lower())
    traffic = said.get("extra_properties.google.traffic_type")
    tiers = [reply_tier, said.get("service_tier"), traffic and _google_tier(traffic)]
    meter.set_service_tier(*(tiers if any(tiers) else [request.service_tier]), said.get("speed"))
    meter.set_region(said.get("inference_geo"))
    stated_costs.read(meter, usage)
    if said.get("search_context_size"):  # Perplexity charges for each request by this.
        meter.at_least("requests", 1)
    tool_calls = counts.get(SERVER_TOOL_CALLS)
    if tool_calls and tool_calls > sum(counts.get(unit, 0) for unit in _TOOL_UNITS):
        meter.gaps.append(Gap.TOOL.about("server_tools"))
    return meter


def _google_tier(traffic: Any) -> str:
    return str(traffic).removeprefix("ON_DEMAND_").removesuffix("_THROUGHPUT")


def _add_what_lies_outside(meter: Meter, is_gemini: bool) -> None:
    """Some servers leave the cache out of the input count, or thinking out of the output count."""
    counts = meter.counts
    inputs, outputs = counts.get("inputTokens"), counts.get("outputTokens")
    if inputs is None or outputs is None:
        return
    cached, reasoning = meter.cached_tokens, counts.get("reasoningTokens", 0)
    surplus = max(counts.get(TOTAL_TOKENS, 0) - inputs - outputs, 0)
    if not surplus:
        _place_cache_by_name(meter, inputs, cached)
        if reasoning > outputs or _is_perplexitys(meter):
            meter.add("outputTokens", reasoning)
    else:
        _explain_surplus(meter, surplus, is_gemini)
    meter.add("outputTokens", counts.get("outputCitationTokens", 0))


def _is_perplexitys(meter: Meter) -> bool:
    return "reasoning_tokens" in meter.paths and bool(
        meter.paths & {"citation_tokens", "num_search_queries"}
        or "search_context_size" in meter.values
    )


def _place_cache_by_name(meter: Meter, inputs: int, cached: int) -> None:
    if not (cached and meter.paths & _ANTHROPICS_NAMES):
        return
    if cached > inputs:
        meter.add("inputTokens", cached)
    elif not meter.counts.get(TOTAL_TOKENS) and not any(
        "_details." in path for path in meter.paths
    ):
        meter.gaps.append(Gap.CACHE_PLACE)


def _explain_surplus(meter: Meter, surplus: int, is_gemini: bool) -> None:
    cached, reads = meter.cached_tokens, meter.counts.get("cacheReadTokens", 0)
    explanations = [
        (cache, thinking)
        for thinking in (meter.counts.get("reasoningTokens", 0), 0)
        for cache in (0, cached, cached - reads, reads)
        if cache + thinking == surplus
    ]
    if explanations:
        meter.add("inputTokens", explanations[0][0])
        meter.add("outputTokens", explanations[0][1])
        return
    meter.add_thinking(surplus)
    # Gemini is known to show its thinking in the total alone.
    if not is_gemini or meter.paths & _ANTHROPICS_NAMES:
        meter.gaps.append(Gap.SURPLUS)
