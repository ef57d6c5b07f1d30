"""Reads the files of an offline check, which must say nothing but what was signed or hashed."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from costledger import wire
from costledger.errors import Invalid
from reports.receipts.statement import Leaf


class Misleading(Exception):
    """Another reader of this file could see something other than what is checked."""


class _Leaves(wire.Body):
    items: list[msgspec.Raw]


def read_document(path: Path, shape: Any) -> Any:
    data = path.read_bytes()
    document = _decode(path, data, shape)
    _check_no_repeats(path, data)
    _check_literal(path, data, document)
    return document


def read_leaves(path: Path) -> Iterator[Leaf]:
    data = path.read_bytes()
    items = _decode(path, data, _Leaves).items
    _check_no_repeats(path, data)
    for raw in items:
        leaf = _decode(path, raw, Leaf)
        _check_literal(path, raw, leaf)
        yield leaf


def _decode(path: Path, data: bytes | msgspec.Raw, shape: Any) -> Any:
    try:
        return wire.decode(data, shape, any_size=True)
    except Invalid as refusal:
        raise Invalid(f"{path}: {refusal.detail}") from None


def _check_no_repeats(path: Path, data: bytes) -> None:
    """We would take a repeated field's last value, and a person sees its first."""

    def check(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
            raise Misleading(f"{path}: the field {name[:40]!r} appears twice.")

    json.loads(data, object_pairs_hook=check)


def _check_literal(path: Path, data: bytes | msgspec.Raw, value: Any) -> None:
    """Decoding fills in defaults and mends bad text, and what is checked is its result."""
    if json.loads(bytes(data)) != msgspec.to_builtins(value):
        raise Misleading(f"{path}: a field is missing, or is not written as it was sealed.")
