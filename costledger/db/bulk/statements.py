"""What can be asked of a table, in terms that each database's driver turns into SQL."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from django.db import connection, models


class Layout:
    """A model's table, and the struct whose fields are named like its columns."""

    def __init__(self, model: type[models.Model], row: Any, key: Sequence[str]) -> None:
        self.name, self.row, self.key = model._meta.db_table, row, tuple(key)
        self.columns: tuple[str, ...] = row.__struct_fields__
        by_column = {field.column: field for field in model._meta.concrete_fields}
        self.fields = {column: by_column[column] for column in self.columns}


class Query(NamedTuple):
    """The rows in which each named column has one of the given values."""

    table: Layout
    among: dict[str, Collection[Any]]
    # Taken in order of the first column named. SKIP LOCKED leaves out what others have locked.
    lock: Literal["", "FOR UPDATE", "FOR UPDATE SKIP LOCKED"] = ""

    def locking(self, *, skip_locked: bool) -> "Query":
        return self._replace(lock="FOR UPDATE SKIP LOCKED" if skip_locked else "FOR UPDATE")


class Write(NamedTuple):
    table: Layout
    verb: Literal["insert", "update", "add"]
    changed: tuple[str, ...]
    rows: Sequence[msgspec.Struct]


def quote(name: str) -> str:
    return connection.ops.quote_name(name)


def listed(columns: Iterable[str]) -> str:
    return ", ".join(map(quote, columns))
