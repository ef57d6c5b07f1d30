from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any, Generic, TypeVar

import msgspec
from django.db import DEFAULT_DB_ALIAS, connection, connections, models
from django.db.transaction import atomic

from costledger.db.bulk.statements import Layout, Query, Write

Row = TypeVar("Row", bound=msgspec.Struct)

_held_back: ContextVar[list[Write] | None] = ContextVar("held_back", default=None)


@cache
def _driver() -> Any:
    name = "postgresql" if connection.vendor == "postgresql" else "portable"
    return import_module(f"costledger.db.bulk.{name}")


class BulkTable(Generic[Row]):
    """Moves structs to and from a model's table. The first column of `key` leads its index."""

    def __init__(self, model: type[models.Model], row: type[Row], key: Sequence[str]) -> None:
        self._layout = Layout(model, row, key)

    def query(self, **among: Collection[Any]) -> Query:
        return Query(self._layout, among)

    def select(self, **among: Collection[Any]) -> list[Row]:
        return read(self.query(**among))[0]

    def insert(self, rows: Sequence[Row]) -> None:
        _write(Write(self._layout, "insert", (), rows))

    def update(self, rows: Sequence[Row], columns: tuple[str, ...]) -> None:
        """Overwrite these columns of existing rows."""
        _write(Write(self._layout, "update", columns, rows))

    def add(self, rows: Sequence[Row], columns: tuple[str, ...]) -> None:
        """Insert rows, or add to these columns where the key exists."""
        _write(Write(self._layout, "add", columns, rows))


def read(*queries: Query) -> list[list[Any]]:
    """Each query's rows. The first may lock, and the rest then see what its last holder wrote."""
    asked = [query for query in queries if all(query.among.values())]
    found = iter(_driver().read(connections[DEFAULT_DB_ALIAS], asked) if asked else ())
    return [next(found) if all(query.among.values()) else [] for query in queries]


def _write(write: Write) -> None:
    if not write.rows:
        return
    if (held_back := _held_back.get()) is not None:
        held_back.append(write)
    else:
        _driver().write(connections[DEFAULT_DB_ALIAS], [write], commit=False)


@contextmanager
def transaction() -> Iterator[None]:
    """An outermost transaction, whose tables' writes all go at its end, with the commit."""
    writes: list[Write] = []
    token = _held_back.set(writes)
    try:
        with atomic(durable=True):
            yield
            if writes:
                _driver().write(connections[DEFAULT_DB_ALIAS], writes, commit=True)
    finally:
        _held_back.reset(token)
