"""Tells real counts from the zeros that servers send where they have no count to give."""

from typing import Any

from attempts.protocols import stated_costs
from attempts.protocols.meter import MAX_DEPTH, Meter, leaves
from attempts.values.gaps import Gap

OUTPUT_NAMES = ("completion_tokens", "output_tokens")


def has_counts(usage: Any) -> bool:
    return type(usage) is dict and any(
        type(value) is int and value > 0 and path.endswith("tokens")
        for path, value in leaves(usage)
    )


def has_output(usage: Any) -> bool:
    return type(usage) is dict and any(map(usage.get, OUTPUT_NAMES))


def without_output(usage: Any) -> Any:
    if type(usage) is not dict:
        return usage
    return {name: value for name, value in usage.items() if name not in OUTPUT_NAMES}


def brings_up_to_date(earlier: Any, later: Any) -> bool:
    """Whether a stream's later usage counts all that its earlier usage did."""
    if not earlier or has_output(later):
        return True
    return not has_output(earlier) and (has_counts(later) or not has_counts(earlier))


def merge_usage(earlier: dict[str, Any], later: Any, depth: int = 0) -> dict[str, Any]:
    """A stream's usage is cumulative: each field's last value stands, unless it is empty."""
    if type(later) is not dict:
        return earlier
    if not earlier:
        return later
    merged = dict(earlier)
    if has_output(later) and any(later.get(name) != earlier.get(name) for name in OUTPUT_NAMES):
        for name in stated_costs.FIGURES:  # They were for less output.
            merged.pop(name, None)
    for name, value in later.items():
        before = merged.get(name)
        if type(value) is dict and type(before) is dict and depth < MAX_DEPTH:
            merged[name] = merge_usage(before, value, depth + 1)
        elif value or before is None:
            merged[name] = value
    if "total_tokens" in earlier and not brings_up_to_date(earlier, later):
        merged["total_tokens"] = earlier["total_tokens"]  # The later one sums placeholders.
    return merged


def forget_placeholders(meter: Meter, succeeded: bool) -> None:
    """Every call has some input, so a reply that counts none has not counted."""
    if meter.counts.get("inputTokens") != 0 or meter.cached_tokens:
        return
    if not (succeeded and Gap.CUT_SHORT not in meter.gaps and _explains_no_input(meter)):
        meter.counts = {name: count for name, count in meter.counts.items() if count}


def _explains_no_input(meter: Meter) -> bool:
    """The call was free, or its parts hold the input, or a stated cost will check the rest."""
    if meter.waived or meter.stated_usd == 0:
        return True
    is_checked = meter.stated_usd is not None and bool(meter.counts.get("outputTokens"))
    return is_checked or any(part.usage.input_tokens for part in meter.parts)
