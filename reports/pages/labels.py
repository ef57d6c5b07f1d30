"""Dimensions and their values, in the words of the pages."""

from typing import Any

from pricing import figures
from reports.usage.problems import PROBLEMS
from reports.usage.selection import Dimension, key_text

DIMENSIONS: dict[Dimension, str] = {
    "model": "Model",
    "task": "Task",
    "key": "Key",
    "provider": "Provider",
    "purpose": "Purpose",
    "role": "Role",
    "outcome": "Outcome",
    "verification": "Verification",
    "analysisKind": "Analysis",
}
_OTHER_FILTERS = {"correlationId": "Correlation", "scanId": "Scan"}


def title_of(name: Any) -> str:
    return DIMENSIONS.get(name) or _OTHER_FILTERS.get(name) or name.capitalize()


def label_of(name: str, key: Any) -> str:
    text: Any = key_text(key)
    if not text:
        return f"No {title_of(name).lower()}"
    if name == "verification":
        return "Second verification" if text == "true" else "First comparison"
    if name == "problem":
        return PROBLEMS[text].label
    if name == "hour":
        return f"{key:02}:00 to {key + 1:02}:00"
    return figures.words(text) if name in ("purpose", "role", "outcome", "analysisKind") else text
