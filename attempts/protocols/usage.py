"""Token counts from each protocol's `usage` object. Anything but a count is null, never zero."""

from typing import Any, NamedTuple

from costledger.wire import MAX_COUNT
from pricing.tariff import UNKNOWN_USAGE, Usage

STANDARD_TIERS = (None, "auto", "default", "standard", "on_demand")


class Metered(NamedTuple):
    usage: Usage = UNKNOWN_USAGE
    billed_beyond_usage: bool = False


class _Counts:
    """Reads counts by path, and remembers whether any was present but unusable."""

    def __init__(self, usage: Any) -> None:
        self.usage = usage
        self.garbled = False

    def raw(self, *path: str) -> Any:
        value = self.usage
        for name in path:
            if type(value) is not dict:
                return None
            value = value.get(name)
        return value

    def __call__(self, *path: str) -> int | None:
        value = self.raw(*path)
        if type(value) is int and 0 <= value <= MAX_COUNT:
            return value
        self.garbled |= value is not None
        return None

    def any_positive(self, *path: str) -> bool:
        values = self.raw(*path)
        return type(values) is dict and any(type(n) is int and n > 0 for n in values.values())


def _first(*counts: int | None) -> int | None:
    return next((count for count in counts if count is not None), None)


def _plus(required: int | None, *optional: int | None) -> int | None:
    if required is None:
        return None
    total = required + sum(count or 0 for count in optional)
    return total if total <= MAX_COUNT else None


def _split_writes(all_writes: int | None, long_writes: int | None) -> int | None:
    """The short-lived part. Providers report the long-lived part within the whole."""
    return None if all_writes is None else max(all_writes - (long_writes or 0), 0)


def read_jev(usage: Any) -> Metered:
    count = _Counts(usage)
    return Metered(Usage(count("input_tokens"), count("output_tokens")))


def read_chat(usage: Any) -> Metered:
    return _read_openai(_Counts(usage), "prompt_tokens", "completion_tokens")


def read_responses(usage: Any) -> Metered:
    return _read_openai(_Counts(usage), "input_tokens", "output_tokens")


def read_embeddings(usage: Any) -> Metered:
    return Metered(Usage(_Counts(usage)("prompt_tokens")))


def _read_openai(count: _Counts, input_name: str, output_name: str) -> Metered:
    inputs, outputs = f"{input_name}_details", f"{output_name}_details"
    cache_reads = _first(
        count(inputs, "cached_tokens"),
        count("prompt_cache_hit_tokens"),  # DeepSeek
        count("num_cached_tokens"),  # Mistral
    )
    long_writes = count(inputs, "cache_write_tokens_details", "ttl_12h_tokens")
    writes = _split_writes(count(inputs, "cache_write_tokens"), long_writes)
    beyond = bool(
        count(inputs, "audio_tokens")
        or count(outputs, "audio_tokens")
        or count(outputs, "image_tokens")
        or count.any_positive("server_tool_use_details")
        or count.any_positive("server_tool_use")
        or count.garbled
    )
    input_tokens, output_tokens = count(input_name), count(output_name)
    reasoning, total = count(outputs, "reasoning_tokens"), count("total_tokens")
    if input_tokens is not None and output_tokens is not None and total is not None:
        # Gemini bills thinking as output, but counts it in the total alone.
        unlisted = total - input_tokens - output_tokens
        if unlisted > 0:
            output_tokens, reasoning = output_tokens + unlisted, max(reasoning or 0, unlisted)
    return Metered(
        Usage(input_tokens, output_tokens, cache_reads, writes, long_writes, reasoning), beyond
    )


def read_messages(usage: Any) -> Metered:
    count = _Counts(usage)
    metered = _read_message_step(count)
    beyond = (
        bool(count("server_tool_use", "web_search_requests"))
        or count.raw("service_tier") not in STANDARD_TIERS
        or count.raw("speed") not in STANDARD_TIERS
        or count.raw("inference_geo") not in (None, "global", "not_available", "")
    )
    total, iterations = metered.usage, count.raw("iterations")
    for step in map(_Counts, iterations if type(iterations) is list else []):
        if step.raw("type") == "compaction":  # Billed, but left out of the counts above.
            extra = _read_message_step(step)
            total = _add(total, extra.usage)
            beyond |= extra.billed_beyond_usage or extra.usage.input_tokens is None
        elif step.raw("type") != "message":  # Such as an advisor, at another model's prices.
            beyond = True
    return Metered(total, beyond or metered.billed_beyond_usage)


def _read_message_step(count: _Counts) -> Metered:
    """Anthropic's cache counts are in addition to its `input_tokens`, and ours are within."""
    reads = count("cache_read_input_tokens")
    short = count("cache_creation", "ephemeral_5m_input_tokens")
    long = count("cache_creation", "ephemeral_1h_input_tokens")
    writes = _first(_split_writes(count("cache_creation_input_tokens"), long), short)
    garbled_cache = count.garbled
    usage = Usage(
        _plus(count("input_tokens"), reads, writes, long),
        count("output_tokens"),
        reads,
        writes,
        long,
        count("output_tokens_details", "thinking_tokens"),
    )
    return Metered(usage, garbled_cache)


def _add(usage: Usage, more: Usage) -> Usage:
    def total(name: str) -> int | None:
        own, other = getattr(usage, name), getattr(more, name)
        is_part = name not in ("input_tokens", "output_tokens")
        return _plus(_first(own, 0) if is_part and other else own, other)

    return Usage(*map(total, Usage.__struct_fields__))
