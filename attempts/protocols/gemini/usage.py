"""Google's `usageMetadata`."""

from typing import Any

from attempts.protocols.decoding import dig
from attempts.protocols.meter import TOTAL_TOKENS, Meter, Vocabulary

_MODALITIES = ("Text", "Audio", "Image", "Video")
# Each is a list of counts by modality. An embedding's has no "s".
_DETAILS = {
    "promptTokensDetails": "input",
    "promptTokenDetails": "input",
    "toolUsePromptTokensDetails": "input",
    "cacheTokensDetails": "cache",
    "candidatesTokensDetails": "output",
}
_VOCABULARY = Vocabulary(
    {
        "inputTokens": ("promptTokenCount",),
        "inputToolTokens": ("toolUsePromptTokenCount",),
        "outputTokens": ("candidatesTokenCount",),
        "reasoningTokens": ("thoughtsTokenCount",),
        "cacheReadTokens": ("cachedContentTokenCount",),
        TOTAL_TOKENS: ("totalTokenCount",),
        **{f"input{name}Tokens": (f"input.{name}",) for name in _MODALITIES},
        **{f"output{name}Tokens": (f"output.{name}",) for name in _MODALITIES},
        **{f"cache{name}ReadTokens": (f"cache.{name}",) for name in _MODALITIES},
    },
    values=("serviceTier", "trafficType"),
)


def read_usage(usage: Any, asked_tier: Any = None, *, has_output: bool = True) -> Meter:
    """Tools' tokens and thoughts lie outside the counts of prompt and answer. Zeros are left out."""
    meter = Meter(_by_modality(usage) if type(usage) is dict else None, _VOCABULARY)
    counts, said = meter.counts, meter.values
    if "inputTokens" in counts:
        meter.add("inputTokens", counts.get("inputToolTokens", 0))
        if has_output:
            counts.setdefault("outputTokens", 0)
        meter.add("outputTokens", counts.get("reasoningTokens", 0))
        meter.count_surplus()
    tiers = [said.get("serviceTier"), said.get("trafficType")]
    meter.set_service_tier(*map(tier_named, tiers if any(tiers) else [asked_tier]))
    return meter


def tier_named(name: Any) -> str:
    name = str(name or "").lower().removeprefix("service_tier_").removeprefix("on_demand_")
    return "" if name.endswith("unspecified") else name.removesuffix("_throughput")


def _by_modality(usage: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in usage.items():
        kind = _DETAILS.get(name)
        if kind is None or type(value) is not list:
            flat[name] = value
            continue
        if kind == "cache" and value:  # The list shows that no other modality was cached.
            flat |= {f"cache.{modality}": 0 for modality in _MODALITIES}
        for each in value:
            modality, count = str(dig(each, "modality")).title(), dig(each, "tokenCount") or 0
            path = f"{kind}.{'Image' if modality == 'Document' else modality}"
            before = flat.get(path, 0)
            flat[path] = before + count if type(count) is type(before) is int else str(count)
    return flat
