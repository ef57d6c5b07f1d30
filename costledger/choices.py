"""Says what would have been accepted, where msgspec only says what was not."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import inspect

_type_info = lru_cache(maxsize=256)(inspect.type_info)


def allowed_values(shape: Any, path: str) -> list[str]:
    """Of the choice at a path such as `.items[0].purpose`."""
    kinds = _kinds_at(shape, path)
    values = (v for kind in kinds if isinstance(kind, inspect.LiteralType) for v in kind.values)
    return [str(value) for value in values if value != ""]


def allowed_fields(shape: Any, path: str) -> list[str]:
    structs = (kind for kind in _kinds_at(shape, path) if isinstance(kind, inspect.StructType))
    return [field.encode_name for struct in structs for field in struct.fields]


def _kinds_at(shape: Any, path: str) -> list[inspect.Type]:
    kinds = list(_alternatives(_type_info(shape)))
    for name in re.findall(r"\.(\w+)", path):
        fields = (field for kind in kinds for field in getattr(kind, "fields", ()))
        kinds = [kind for f in fields if f.encode_name == name for kind in _alternatives(f.type)]
    return kinds


def _alternatives(kind: inspect.Type) -> Iterator[inspect.Type]:
    if isinstance(kind, inspect.UnionType):
        for each in kind.types:
            yield from _alternatives(each)
    elif isinstance(kind, inspect.Metadata):
        yield from _alternatives(kind.type)
    elif isinstance(kind, inspect.CollectionType):
        yield from _alternatives(kind.item_type)
    else:
        yield kind
