"""Hand-written statements for the ledger's hot path, where the ORM was two thirds of the CPU."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, cached_property, partial
from operator import attrgetter
from typing import Any, Generic, TypeVar

import msgspec
from django.db import DEFAULT_DB_ALIAS, connection, connections, models

from costledger.db.fields import ExactField

Row = TypeVar("Row", bound=msgspec.Struct)

_PLAIN_FIELDS = (models.CharField, models.IntegerField, models.BooleanField, models.ForeignKey)


class Table(Generic[Row]):
    """Moves structs to and from a model's table. The struct's fields are named like the columns."""

    def __init__(self, model: type[models.Model], row: type[Row], key: Sequence[str]) -> None:
        self.model = model
        self.row = row
        self.key = tuple(key)
        self.columns = row.__struct_fields__
        by_column = {field.column: field for field in model._meta.concrete_fields}
        self.fields = {column: by_column[column] for column in self.columns}

    def select(self, **among: Collection[Any]) -> list[Row]:
        """The rows in which each named column has one of the given values."""
        if not all(among.values()):
            return []
        db = connections[DEFAULT_DB_ALIAS]
        conditions, params = [], []
        for column, values in among.items():
            field = self.fields[column]
            if db.vendor == "postgresql":
                conditions.append(f'"{column}" = ANY(%s::{field.db_type(db)}[])')
                params.append("{" + msgspec.json.encode(list(values)).decode()[1:-1] + "}")
            else:
                conditions.append(f"{_quote(column)} IN ({_placeholders(values)})")
                params += [field.get_db_prep_value(value, db) for value in values]
        query = f"{self._select} WHERE {' AND '.join(conditions)}"
        with db.cursor() as cursor:
            if db.vendor == "postgresql":
                cursor.execute(f"SELECT json_agg(found)::text FROM ({query}) found", params)
                return self._decoder.decode(cursor.fetchone()[0] or "[]")
            cursor.execute(query, params)
            found = cursor.fetchall()
        return [self.row(*values) for values in _convert(found, self._readers(db))]

    def insert(self, rows: Sequence[Row]) -> None:
        self._write(rows, self._insert, self.columns)

    def update(self, rows: Sequence[Row], columns: tuple[str, ...]) -> None:
        """Overwrite these columns of existing rows."""
        self._write(rows, self._update(columns), columns + self.key)

    def add(self, rows: Sequence[Row], columns: tuple[str, ...]) -> None:
        """Insert rows, or add to these columns where the key exists."""
        self._write(rows, self._add(columns), self.columns)

    def _write(self, rows: Sequence[Row], statement: str, columns: tuple[str, ...]) -> None:
        if not rows:
            return
        db = connections[DEFAULT_DB_ALIAS]
        with db.cursor() as cursor:
            if db.vendor == "postgresql":
                # One JSON parameter: binding a thousand separate ones costs several times more.
                cursor.execute(statement, [msgspec.json.encode(rows).decode()])
            else:
                values = map(attrgetter(*columns), rows)
                cursor.executemany(statement, _convert(values, self._writers(db, columns)))

    @cached_property
    def _insert(self) -> str:
        columns = _list(self.columns)
        if connection.vendor == "postgresql":
            return f"INSERT INTO {self._name} ({columns}) SELECT {columns} FROM {self._json_rows}"
        return f"INSERT INTO {self._name} ({columns}) VALUES ({_placeholders(self.columns)})"

    @cache  # noqa: B019 (tables live as long as the process)
    def _update(self, columns: tuple[str, ...]) -> str:
        if connection.vendor == "postgresql":
            changes = ", ".join(f"{name} = given.{name}" for name in map(_quote, columns))
            match = " AND ".join(f"t.{name} = given.{name}" for name in map(_quote, self.key))
            return f"UPDATE {self._name} t SET {changes} FROM {self._json_rows} given WHERE {match}"
        changes = ", ".join(f"{name} = %s" for name in map(_quote, columns))
        match = " AND ".join(f"{name} = %s" for name in map(_quote, self.key))
        return f"UPDATE {self._name} SET {changes} WHERE {match}"

    @cache  # noqa: B019
    def _add(self, columns: tuple[str, ...]) -> str:
        def increment(column: str) -> str:
            name = _quote(column)
            if connection.vendor == "mysql":
                return f"{name} = {name} + VALUES({name})"
            if connection.vendor == "sqlite" and isinstance(self.fields[column], ExactField):
                return f"{name} = exact_add({name}, excluded.{name})"
            return f"{name} = {self._name}.{name} + excluded.{name}"

        changes = ", ".join(map(increment, columns))
        if connection.vendor == "mysql":
            return f"{self._insert} ON DUPLICATE KEY UPDATE {changes}"
        return f"{self._insert} ON CONFLICT ({_list(self.key)}) DO UPDATE SET {changes}"

    def _writers(self, db: Any, columns: Sequence[str]) -> list[tuple[int, Callable[[Any], Any]]]:
        return [
            (index, partial(self.fields[column].get_db_prep_value, connection=db, prepared=True))
            for index, column in enumerate(columns)
            if not isinstance(self.fields[column], _PLAIN_FIELDS)
        ]

    def _readers(self, db: Any) -> list[tuple[int, Callable[[Any], Any]]]:
        def bound(converter: Any, column: Any) -> Callable[[Any], Any]:
            return lambda value: converter(value, column, db)

        return [
            (index, bound(converter, column))
            for index, column in enumerate(field.cached_col for field in self.fields.values())
            if not isinstance(column.target, models.ForeignKey)
            for converter in db.ops.get_db_converters(column) + column.get_db_converters(db)
        ]

    @cached_property
    def _name(self) -> str:
        return _quote(self.model._meta.db_table)

    @cached_property
    def _json_rows(self) -> str:
        return f"json_populate_recordset(NULL::{self._name}, %s)"

    @cached_property
    def _select(self) -> str:
        return f"SELECT {_list(self.columns)} FROM {self._name}"

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[list[Row]]:
        return msgspec.json.Decoder(list[self.row])  # type: ignore[name-defined]


def _quote(name: str) -> str:
    return connection.ops.quote_name(name)


def _list(columns: Iterable[str]) -> str:
    return ", ".join(map(_quote, columns))


def _placeholders(values: Collection[Any]) -> str:
    return ", ".join(["%s"] * len(values))


def _convert(
    rows: Iterable[Sequence[Any]], converters: list[tuple[int, Callable[[Any], Any]]]
) -> list[list[Any]]:
    converted = [list(row) for row in rows]
    for index, converter in converters:
        for row in converted:
            if row[index] is not None:
                row[index] = converter(row[index])
    return converted
