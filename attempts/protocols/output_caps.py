"""Adds a cap on output to a request that has none."""

from msgspec import Raw, json

from attempts.protocols.base import Request
from attempts.protocols.decoding import ABSENT, members_of
from attempts.protocols.structure import plain

_CHAT_CAPS = ("max_tokens", "max_completion_tokens")


def with_output_cap(request: Request, cap: int) -> bytes:
    """Every other value keeps its bytes."""
    return _with(request.asking_for_usage or request.json, request.cap_field, cap)


def _with(body: bytes | Raw, path: tuple[str, ...], cap: int) -> bytes:
    members = members_of(body) or {}
    name = next((spelled for spelled in members if plain(spelled) == plain(path[0])), path[0])
    for other in _CHAT_CAPS if name in _CHAT_CAPS else ():
        members.pop(other, None)  # It is null, or says that there is no limit.
    members[name] = Raw(
        _with(members.get(name, ABSENT), path[1:], cap) if path[1:] else b"%d" % cap
    )
    return json.encode(members)
