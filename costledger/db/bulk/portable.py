"""SQLite and MySQL: one statement at a time, through Django's own cursor."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import Any

from django.db import connection, models

from costledger.db.bulk.statements import Layout, Query, Write, listed, quote
from costledger.db.fields import ExactField

Converters = list[tuple[int, Callable[[Any], Any]]]

_PLAIN_FIELDS = (models.CharField, models.IntegerField, models.BooleanField, models.ForeignKey)


def read(db: Any, queries: Sequence[Query]) -> list[list[Any]]:
    with db.cursor() as cursor:
        return [_select(db, cursor, query) for query in queries]


def _select(db: Any, cursor: Any, query: Query) -> list[Any]:
    table, among, lock = query
    locks = lock and db.features.has_select_for_update  # SQLite locks everything at BEGIN.
    suffix = f" ORDER BY {listed(among)} {lock}" if locks else ""
    where = " AND ".join(f"{quote(c)} IN ({_placeholders(values)})" for c, values in among.items())
    params = [
        table.fields[c].get_db_prep_value(v, db) for c, values in among.items() for v in values
    ]
    cursor.execute(f"{_select_from(table)} WHERE {where}{suffix}", params)
    found = cursor.fetchall()
    return [table.row(*values) for values in _convert(found, _readers(db, table))] if found else []


@cache
def _select_from(table: Layout) -> str:
    return f"SELECT {listed(table.columns)} FROM {quote(table.name)}"


def write(db: Any, writes: Sequence[Write], commit: bool) -> None:
    """Django commits, straight afterwards."""
    with db.cursor() as cursor:
        for table, verb, changed, rows in writes:
            columns = changed + table.key if verb == "update" else table.columns
            values = _convert(map(attrgetter(*columns), rows), _writers(db, table, columns))
            cursor.executemany(_statement(table, verb, changed), values)


@cache
def _statement(table: Layout, verb: str, changed: tuple[str, ...]) -> str:
    name = quote(table.name)
    if verb == "update":
        changes = ", ".join(f"{quote(column)} = %s" for column in changed)
        match = " AND ".join(f"{quote(column)} = %s" for column in table.key)
        return f"UPDATE {name} SET {changes} WHERE {match}"
    insert = f"INSERT INTO {name} ({listed(table.columns)}) VALUES ({_placeholders(table.columns)})"
    if verb == "insert":
        return insert
    increments = ", ".join(_increment(table, column) for column in changed)
    if connection.vendor == "mysql":
        return f"{insert} ON DUPLICATE KEY UPDATE {increments}"
    return f"{insert} ON CONFLICT ({listed(table.key)}) DO UPDATE SET {increments}"


def _increment(table: Layout, column: str) -> str:
    name = quote(column)
    if connection.vendor == "mysql":
        return f"{name} = {name} + VALUES({name})"
    if isinstance(table.fields[column], ExactField):
        return f"{name} = exact_add({name}, excluded.{name})"
    return f"{name} = {name} + excluded.{name}"


def _placeholders(values: Collection[Any]) -> str:
    return ", ".join(["%s"] * len(values))


def _writers(db: Any, table: Layout, columns: Sequence[str]) -> Converters:
    return [
        (index, partial(table.fields[column].get_db_prep_value, connection=db, prepared=True))
        for index, column in enumerate(columns)
        if not isinstance(table.fields[column], _PLAIN_FIELDS)
    ]


def _readers(db: Any, table: Layout) -> Converters:
    def bound(converter: Any, column: Any) -> Callable[[Any], Any]:
        return lambda value: converter(value, column, db)

    return [
        (index, bound(converter, column))
        for index, column in enumerate(field.cached_col for field in table.fields.values())
        if not isinstance(column.target, models.ForeignKey)
        for converter in db.ops.get_db_converters(column) + column.get_db_converters(db)
    ]


def _convert(rows: Iterable[Sequence[Any]], converters: Converters) -> list[list[Any]]:
    converted = [list(row) for row in rows]
    for index, converter in converters:
        for row in converted:
            if row[index] is not None:
                row[index] = converter(row[index])
    return converted
