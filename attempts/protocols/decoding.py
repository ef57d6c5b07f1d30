"""Decodes a provider's JSON so that a fault in one member cannot hide the others."""

from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw

from costledger.wire import leniently

Shape = TypeVar("Shape", bound=msgspec.Struct)

ABSENT = Raw(b"null")
_FAULTS = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)
# With a hook, a number too large for a float spoils only itself.
_decoder = partial(msgspec.json.Decoder, float_hook=float)
_members = msgspec.json.Decoder(dict[str, Raw])
_anything = _decoder()


class LooseDecoder(Generic[Shape]):
    """For a struct whose fields all have defaults. What it does not name is skipped, not decoded."""

    def __init__(self, shape: type[Shape]) -> None:
        self._shape, self._whole = shape, _decoder(shape)
        self._fields = {each.name: _decoder(each.type) for each in msgspec.structs.fields(shape)}

    def __call__(self, data: bytes | Raw) -> Shape | None:
        """None unless it is a JSON object. A member that does not fit keeps its default."""
        try:
            return self._whole.decode(data)
        except _FAULTS:
            members = members_of(data)
        if members is None:
            return None
        values = {}
        for name in self._fields.keys() & members.keys():
            with suppress(*_FAULTS):
                values[name] = self._fields[name].decode(members[name])
        return self._shape(**values)


def members_of(data: bytes | Raw) -> dict[str, Raw] | None:
    try:
        return leniently(_members.decode, data)
    except _FAULTS:
        return None


def value_of(data: bytes | Raw) -> Any:
    try:
        return leniently(_anything.decode, data)
    except _FAULTS:
        return None


def is_collection(raw: Raw) -> bool:
    return memoryview(raw)[:1] in (b"[", b"{")


def dig(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if type(value) is dict else None
    return value


def model_name(name: Any) -> str:
    return name if type(name) is str and len(name) <= 200 and name.isprintable() else ""
