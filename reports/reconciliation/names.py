"""Providers' names for models and for kinds of token."""

import re

_DATE_SUFFIX = re.compile(r"-(\d{8}|\d{4}-\d{2}-\d{2})$")
_OPENAI_KINDS = {"input": "input", "cached input": "cache_read", "output": "output"}
# Fragments that its API and its CSV both use. The first that fits decides.
_ANTHROPIC_KINDS = {
    "1h": "long_cache_write",
    "5m": "cache_write",
    "read": "cache_read",
    "output": "output",
    "input": "input",
}


def split_line_item(line_item: str) -> tuple[str, str]:
    """OpenAI's `gpt-4o, cached input` is a model and a kind."""
    model, _, what = line_item.partition(",")
    return model.strip(), _OPENAI_KINDS.get(what.strip().lower(), "")


def anthropic_kind(token_type: str) -> str:
    return next((kind for part, kind in _ANTHROPIC_KINDS.items() if part in token_type.lower()), "")


def family(model: str) -> str:
    """The same for `Claude Sonnet 4.5` and `claude-sonnet-4-5-20250929`."""
    parts = re.findall(r"[^\W_]+", _DATE_SUFFIX.sub("", model.lower()))
    return "-".join(sorted(parts, key=str.isdigit))
