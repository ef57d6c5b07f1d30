"""An audit record's details, in words. They may be any JSON."""

import re
from typing import Any

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(\.\d+)?Z")


def readable(details: dict[str, Any]) -> list[tuple[str, str]]:
    """Each name and value. Those of `before` are shown beside the values that replaced them."""
    before = details.get("before")
    if not isinstance(before, dict):
        return [(_words(name), _text(value)) for name, value in details.items() if value != ""]
    pairs = []
    for name, value in details.items():
        if name in before and before[name] != value:
            pairs.append(
                (_words(name), f"{_text(before[name])} \N{RIGHTWARDS ARROW} {_text(value)}")
            )
        elif name != "before" and value != "":
            pairs.append((_words(name), _text(value)))
    rest = {name: value for name, value in before.items() if name not in details}
    return pairs + ([("before", _text(rest))] if rest else [])


def _words(name: str) -> str:
    return _HUMP.sub(" ", name).lower()


def _text(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case dict() if parts := {k: v for k, v in value.items() if v not in (None, "", [], {})}:
            return f"({', '.join(f'{_words(name)} {_text(part)}' for name, part in parts.items())})"
        case list() if value:
            return ", ".join(map(_text, value))
        case None | "" | dict() | list():
            return "none"
        case str() if time := _TIME.fullmatch(value):
            return f"{time[1]} {time[2]}"
    return str(value)
