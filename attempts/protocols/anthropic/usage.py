"""Anthropic's usage: its conditions, its steps, and which refusals it bills."""

from typing import Any

from attempts.protocols import stated_costs
from attempts.protocols.anthropic.counts import read_counts
from attempts.protocols.base import Request
from attempts.protocols.decoding import dig, model_name
from attempts.protocols.meter import Meter
from attempts.values.gaps import Gap

_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")
_FREE_REFUSALS = (None, "cyber", "general_harms", "cryptanalysis")


def read_usage(usage: Any, request: Request, hops: list[Any]) -> Meter:
    """`hops` say why each model that handed over to a fallback had refused."""
    meter = read_counts(usage, request)
    said = meter.values
    meter.set_service_tier(said.get("service_tier"), said.get("speed", request.service_tier))
    where = said.get("inference_geo")
    meter.set_region(request.region if where in (None, "", "not_available") else where)
    stated_costs.read(meter, usage)
    if said.get("fallback_credit.status.type") == "redeemed":
        meter.gaps.append(Gap.UNREAD.about("fallback_credit"))
    steps = said.get("iterations") or []
    if type(steps) is list:
        _read_steps(meter, steps, hops, request)
    else:
        meter.gaps.append(Gap.UNREAD.about("iterations"))
    return meter


def _read_steps(meter: Meter, steps: list[Any], hops: list[Any], request: Request) -> None:
    """The counts at the top are those of the answering model's `message` steps alone."""
    for step in filter(_is_fallback, steps):
        meter.served_model = model_name(step.get("model"))
    declined: dict[str, list[Meter]] = {}
    for step in steps:
        kind, model = dig(step, "type"), model_name(dig(step, "model"))
        if kind == "compaction" or (kind == "advisor_message" and model):
            meter.add_part(read_counts(step, request), model)
        elif kind == "message" and meter.served_model not in ("", model):
            declined.setdefault(model, []).append(read_counts(step, request))
        elif kind not in ("message", "fallback_message"):
            meter.gaps.append(Gap.UNREAD.about(f"iterations.{kind}"))
    _read_declined(meter, declined, hops)


def _read_declined(meter: Meter, tries_by_model: dict[str, list[Meter]], hops: list[Any]) -> None:
    for position, (model, tries) in enumerate(tries_by_model.items()):
        wrote_something = any(each.counts.get("outputTokens") for each in tries)
        for each in tries:
            if not wrote_something:
                settle_refusal(each, hops[position] if position < len(hops) else "unknown")
            if not (model or each.waived):
                each.gaps.append(Gap.UNREAD.about("iterations.message"))
            meter.add_part(each, model)


def settle_refusal(meter: Meter, category: Any) -> None:
    """A refusal before any output reports tokens, which only some categories are billed for."""
    if category in _BILLED_REFUSALS:
        return
    ran_tools = meter.counts.get("webSearches") or meter.counts.get("codeExecutions")
    if category in _FREE_REFUSALS and not ran_tools:
        meter.waived = True
    else:
        meter.gaps.append(Gap.REFUSAL)


def _is_fallback(step: Any) -> bool:
    return dig(step, "type") == "fallback_message"


def still_standing(earlier: dict[str, Any], later: Any) -> dict[str, Any]:
    """A stream's earlier usage, less the counts that its later usage may rightly bring to zero."""
    if not earlier or type(later) is not dict:
        return earlier
    steps = later.get("iterations")
    if type(steps) is list and any(map(_is_fallback, steps)):
        # The earlier counts may be those of a model that declined.
        return {name: value for name, value in earlier.items() if type(value) is str}
    if later.get("input_tokens") == 0 and _cached(later) > _cached(earlier):
        # A server that first counts all input as fresh moves it to the cache counts later.
        return earlier | {"input_tokens": 0}
    return earlier


def _cached(usage: dict[str, Any]) -> int:
    counts = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens")
    return sum(count for count in counts if type(count) is int)
