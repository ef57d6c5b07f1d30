"""Walks the part of a request or reply whose meaning the provider's API sets."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

# Under these, the caller or the model chooses the names, so none means anything to the provider.
_FREELY_NAMED = {
    *("parameters", "inputschema", "outputschema", "schema", "jsonschema", "responseschema"),
    *("parametersjsonschema", "responsejsonschema", "inputexamples", "args", "json", "response"),
    *("metadata", "requestmetadata", "partmetadata", "labels", "attributes", "headers"),
    *("arguments", "annotations", "documents"),
}
_TOOL_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
NAMED_BY_CALLER = "variables"  # Whose members are content, whatever they are called.


@lru_cache(maxsize=4096)
def _spelling(name: str) -> str:
    return name.replace("_", "").lower()


def plain(name: str) -> str:
    """Google takes each name in two spellings."""
    return _spelling(name) if len(name) < 40 else ""


def objects_in(value: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object, with the plain name of the member or list that holds it."""
    unvisited: list[tuple[str, Any]] = [("", value)]
    while unvisited:
        holder, value = unvisited.pop()
        if type(value) is list:
            unvisited += [(holder, each) for each in value if type(each) in (dict, list)]
        elif type(value) is dict:
            yield holder, value
            for name, member in value.items():
                if type(member) in (dict, list) and not _is_opaque(holder, value, name):
                    unvisited.append((plain(name), member))


def _is_opaque(holder: str, members: dict[str, Any], name: str) -> bool:
    if holder == NAMED_BY_CALLER:
        return False
    if name == "input":
        return holder == "tooluse" or (holder == "content" and members.get("type") in _TOOL_CALLS)
    return plain(name) in _FREELY_NAMED
