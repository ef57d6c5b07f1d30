"""What OpenAI's exports mean, alike in its JSON and its CSV."""

import re
from collections.abc import Mapping
from datetime import date

from costledger.errors import Invalid
from reports.reconciliation.bills import Bill
from reports.reconciliation.names import KINDS, tool_kind, tool_name

_OTHER_COUNTS = {"images": "images", "characters": "input_characters", "seconds": "audio_seconds"}
_PARTS = ("input_audio", "output_audio", "output_image")
COUNTS = (
    *("input_tokens", "input_cached_tokens", "output_tokens"),
    *("input_cache_write_tokens", "input_cache_write_30m_tokens", "input_cache_write_12h_tokens"),
    *(f"{kind}_tokens" for kind in _PARTS),
    *_OTHER_COUNTS,
    "num_requests",
)
# Fragments of what follows the model in a line item. The first that fits decides.
_LINE_KINDS = {
    "12h": "long_cache_write",
    "write": "cache_write",
    "cached": "cache_read",
    "output": "output",
    "input": "input",
}
_MODALITY = re.compile(r" (text|audio|image)$")


def split_line_item(line_item: str) -> tuple[str, str]:
    """`priority | gpt-4o, cached input` is a service tier, a model and a kind."""
    if kind := tool_kind(line_item):
        return tool_name(kind), kind
    name, _, what = line_item.rpartition("|")[2].strip().partition(",")
    kind = next((kind for part, kind in _LINE_KINDS.items() if part in what.lower()), "")
    if modality := _MODALITY.search(name):
        name, part = name[: modality.start()], f"{kind}_{modality[1]}"
        kind = part if part in KINDS else kind
    return name.strip(), kind


def add_usage(
    bill: Bill, day: date, model: str | None, subject: str, counts: Mapping[str, int]
) -> None:
    """`counts` has those of `COUNTS` that the export gives. `subject` is its `object`."""
    others = {kind: counts[name] for name, kind in _OTHER_COUNTS.items() if name in counts}
    if tool := tool_kind(subject):
        bill.add_tool_calls(day, tool, counts.get("num_requests"))
    elif "input_tokens" in counts:
        bill.add_totals(day, model, input=counts["input_tokens"], **_token_kinds(counts))
    elif not (others or subject.startswith("organization.usage.")):  # Storage has no unit here.
        raise Invalid(f"A result for {day} has neither counts nor an amount.")
    bill.add_counts(day, model, **others)


def _token_kinds(counts: Mapping[str, int]) -> dict[str, int]:
    kinds = {kind: counts[f"{kind}_tokens"] for kind in _PARTS if f"{kind}_tokens" in counts}
    kinds |= {"cache_read": counts.get("input_cached_tokens", 0)}
    kinds |= {"output": counts.get("output_tokens", 0)}
    writes, short, long = (counts.get(f"input_cache_write{n}_tokens") for n in ("", "_30m", "_12h"))
    if long is not None:
        kinds["long_cache_write"] = long
    if writes is not None or short is not None:
        kinds["cache_write"] = max(short or 0, (writes or 0) - (long or 0))
    return kinds
