"""Providers' names for models and for what they bill."""

import re

from pricing.money import MILLION
from pricing.rates.shapes import SHORT_FIELDS
from pricing.units import COMMON, OUTPUT, UNITS, IfUnpriced, Unit

_DATE_SUFFIX = re.compile(r"-(\d{8}|\d{4}-\d{2}-\d{2})$")
# Fragments that its API and its CSV both use. The first that fits decides.
_ANTHROPIC_KINDS = {
    "1h": "long_cache_write",
    "5m": "cache_write",
    "read": "cache_read",
    "output": "output",
    "input": "input",
}
# Tools that a bill charges for under no model, by a fragment of its name for them.
_TOOL_KINDS = {"web search": "web_searches", "file search": "storage_searches"}


def _kind_of(unit: Unit) -> str:
    """A bill's columns and kinds are the registry's names in snake case."""
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", unit.name)


TOKEN_KINDS = {_kind_of(unit).removesuffix("_tokens"): unit for unit in SHORT_FIELDS}
# The units that are no part of the tokens above.
OTHER_KINDS = {_kind_of(u): u for u in UNITS.values() if not (u in COMMON or u.part_of)}
# Parts of input or output, such as audio, that the ledger keeps apart under any rate.
PART_KINDS = {
    _kind_of(unit).removesuffix("_tokens"): unit
    for unit in UNITS.values()
    if unit.part_of
    and unit.per == MILLION
    and unit.if_unpriced is IfUnpriced.GAP
    and unit not in COMMON
}
KINDS = TOKEN_KINDS | PART_KINDS | OTHER_KINDS
KIND_OF_UNIT = {unit: kind for kind, unit in KINDS.items()}


def kinds_within(kind: str) -> list[str]:
    """Such as `input_audio_seconds`, which a bill may give in place of `audio_seconds`."""
    return [_kind_of(unit) for unit in UNITS.values() if KINDS[kind] in unit.part_of]


def is_output(kind: str) -> bool:
    return OUTPUT in (KINDS[kind], *KINDS[kind].wholes)


def tool_name(kind: str) -> str:
    """What stands in place of a model's name, for a tool that is billed apart."""
    return f"({KINDS[kind].label.lower()})"


def tool_kind(description: str) -> str:
    words = description.lower().replace("_", " ")
    return next((kind for part, kind in _TOOL_KINDS.items() if part in words), "")


def anthropic_item(model: str | None, cost_type: str, token_type: str) -> tuple[str | None, str]:
    """The name and the kind that an amount goes under."""
    if kind := tool_kind(cost_type):
        return tool_name(kind), kind
    return model, next(
        (k for part, k in _ANTHROPIC_KINDS.items() if part in token_type.lower()), ""
    )


def family(model: str) -> str:
    """The same for `Claude Sonnet 4.5` and `claude-sonnet-4-5-20250929`."""
    parts = re.findall(r"[^\W_]+", _DATE_SUFFIX.sub("", model.lower()))
    return "-".join(sorted(parts, key=str.isdigit))
