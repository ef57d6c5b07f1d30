"""PostgreSQL: prepared statements, several in each round trip, with rows carried as JSON.

Waiting on round trips and planning were most of a commit's time, and binding a parameter for each
cell was most of its CPU.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from hashlib import sha256
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
import psycopg
from django.db import connection
from psycopg import pq

from costledger.db.bulk.statements import Layout, Query, Write, listed, quote

# A prepared plan outlives the empty table that it was made for. With no scan and no sort allowed,
# a query ordered by the columns that it filters on can only use the index that they lead.
_BEGIN = (
    b"BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off;"
    b" SET LOCAL plan_cache_mode = force_generic_plan"
)

_Shape = tuple[Layout, tuple[str, ...]]
_prepared: WeakKeyDictionary[Any, set[bytes]] = WeakKeyDictionary()
_encode = msgspec.json.Encoder().encode


class _Statement(NamedTuple):
    name: bytes
    sql: bytes

    @classmethod
    def of(cls, sql: str) -> "_Statement":
        return cls(b"bulk_" + sha256(sql.encode()).hexdigest()[:16].encode(), sql.encode())


def read(db: Any, queries: Sequence[Query], locking: Query | None) -> list[list[Any]]:
    shapes = tuple((query.table, tuple(query.among)) for query in queries)
    calls = [(_reading(shapes), _arrays(queries))]
    if locking:  # A statement of its own, so that the next sees what the last holder wrote.
        calls.insert(0, (_locking((locking.table, tuple(locking.among))), _arrays([locking])))
    result = _send(db, calls, commit=False)
    return [
        _decoder(table).decode(result.get_value(0, n) or b"[]")
        for n, (table, _) in enumerate(shapes)
    ]


def write(db: Any, writes: Sequence[Write], commit: bool) -> None:
    calls = [
        (_writing(table, verb, changed), [_encode(rows)]) for table, verb, changed, rows in writes
    ]
    _send(db, calls, commit)


def _arrays(queries: Iterable[Query]) -> list[bytes]:
    """JSON's quoting is an array literal's too, for text with no control characters."""
    return [b"{%b}" % _encode(list(values))[1:-1] for q in queries for values in q.among.values()]


def _send(db: Any, calls: list[tuple[_Statement, list[bytes]]], commit: bool) -> Any:
    """Return the result of the last call."""
    db.ensure_connection()
    with db.wrap_database_errors:
        link, prepared = db.connection.pgconn, _prepared.setdefault(db.connection, set())
        for statement, _ in calls:
            if statement.name not in prepared:
                _execute(link, b"PREPARE %b AS %b" % statement)
                prepared.add(statement.name)
        literal = pq.Escaping(link).escape_literal
        script = [b"EXECUTE %b(%b)" % (s.name, b",".join(map(literal, args))) for s, args in calls]
        # psycopg follows the server's own word on whether a transaction is open.
        if db.in_atomic_block and link.transaction_status == pq.TransactionStatus.IDLE:
            script.insert(0, _BEGIN)
        return _execute(link, b";".join([*script, b"COMMIT"] if commit else script))


def _execute(link: Any, script: bytes) -> Any:
    result = link.exec_(script)
    if link.status != pq.ConnStatus.OK:
        raise psycopg.OperationalError("The connection was lost.")
    if result.status == pq.ExecStatus.FATAL_ERROR:
        raise psycopg.errors.error_from_result(result)
    return result


@cache
def _decoder(table: Layout) -> msgspec.json.Decoder[Any]:
    row: Any = table.row
    return msgspec.json.Decoder(list[row])


def _select(shape: _Shape, first_parameter: int) -> str:
    table, columns = shape
    where = " AND ".join(
        f"{quote(column)} = ANY(${number}::{_array_type(table, column)})"
        for number, column in enumerate(columns, first_parameter)
    )
    source = f"{quote(table.name)} WHERE {where} ORDER BY {quote(columns[0])}"
    return f"SELECT {listed(table.columns)} FROM {source}"


def _array_type(table: Layout, column: str) -> str:
    """With no length, to which a cast would cut a value silently."""
    return f"{str(table.fields[column].db_type(connection)).partition('(')[0]}[]"


@cache
def _locking(shape: _Shape) -> _Statement:
    return _Statement.of(f"{_select(shape, 1)} FOR UPDATE")


@cache
def _reading(shapes: tuple[_Shape, ...]) -> _Statement:
    parts, parameter = [], 1
    for shape in shapes:
        parts.append(f"(SELECT json_agg(found) FROM ({_select(shape, parameter)}) found)")
        parameter += len(shape[1])
    return _Statement.of(f"SELECT {', '.join(parts)}")


@cache
def _writing(table: Layout, verb: str, changed: tuple[str, ...]) -> _Statement:
    name, columns = quote(table.name), listed(table.columns)
    rows = f"json_populate_recordset(NULL::{name}, $1::json)"
    if verb == "update":
        changes = ", ".join(f"{column} = given.{column}" for column in map(quote, changed))
        # Written so that the one possible plan is a lookup, row by row, in the key's own index.
        first, *others = map(quote, table.key)
        match = [f"t.{first} = ANY(ARRAY[given.{first}])"]
        match += [f"t.{column} IS NOT DISTINCT FROM given.{column}" for column in others]
        return _Statement.of(
            f"UPDATE {name} t SET {changes} FROM {rows} given WHERE {' AND '.join(match)}"
        )
    sql = f"INSERT INTO {name} AS t ({columns}) SELECT {columns} FROM {rows}"
    if verb == "add":
        increments = ", ".join(f"{c} = t.{c} + excluded.{c}" for c in map(quote, changed))
        sql += f" ON CONFLICT ({listed(table.key)}) DO UPDATE SET {increments}"
    return _Statement.of(sql)
