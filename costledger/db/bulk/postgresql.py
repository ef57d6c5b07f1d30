"""PostgreSQL: prepared statements, several in each round trip, with rows carried as JSON.

Waiting on round trips and planning were most of a commit's time, and binding a parameter for each
cell was most of its CPU.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache, partial
from hashlib import sha256
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
import psycopg
from django.db import connection
from psycopg import generators, pq

from costledger.db.bulk.statements import Layout, Query, Write, listed, quote

# A prepared plan outlives the empty table that it was made for. With no scan and no sort allowed,
# a query ordered by the columns that it filters on can only use the index that they lead.
_BEGIN = (
    b"BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off;"
    b" SET LOCAL plan_cache_mode = force_generic_plan"
)

_Shape = tuple[Layout, tuple[str, ...], str]
_PARAMETER = re.compile(rb"\$(\d+)")
_prepared: WeakKeyDictionary[Any, set[bytes]] = WeakKeyDictionary()
_encode = msgspec.json.Encoder().encode


class _Statement(NamedTuple):
    name: bytes
    sql: bytes

    @classmethod
    def of(cls, sql: str) -> "_Statement":
        return cls(b"bulk_" + sha256(sql.encode()).hexdigest()[:16].encode(), sql.encode())


def read(db: Any, queries: Sequence[Query]) -> list[list[Any]]:
    # A statement sees the moment at which it began, so those after a lock need another.
    groups = [queries[:1], queries[1:]] if queries[0].lock and queries[1:] else [queries]
    calls = [
        (_reading(tuple((q.table, tuple(q.among), q.lock) for q in group)), _arrays(group))
        for group in groups
    ]
    results = _send(db, calls, commit=False)[-len(calls) :]
    return [
        _decoder(query.table).decode(result.get_value(0, n) or b"[]")
        for group, result in zip(groups, results, strict=True)
        for n, query in enumerate(group)
    ]


def write(db: Any, writes: Sequence[Write], commit: bool) -> None:
    calls = [
        (_writing(table, verb, changed), [_encode(rows)]) for table, verb, changed, rows in writes
    ]
    _send(db, calls, commit)


def _arrays(queries: Iterable[Query]) -> list[bytes]:
    """JSON's quoting is an array literal's too, for text with no control characters."""
    return [b"{%b}" % _encode(list(values))[1:-1] for q in queries for values in q.among.values()]


def _send(db: Any, calls: list[tuple[_Statement, list[bytes]]], commit: bool) -> list[Any]:
    """One round trip. Returns each statement's result."""
    db.ensure_connection()
    with db.wrap_database_errors:
        literal = pq.Escaping(db.connection.pgconn).escape_literal
        invoke = _inlined if db.is_pooled else partial(_by_name, db.connection)
        script = [invoke(statement, list(map(literal, args))) for statement, args in calls]
        if db.is_about_to_begin():
            script[:0] = _BEGIN, db.transaction_limits().encode()
        return _execute(db.connection, b";".join([*script, b"COMMIT"] if commit else script))


def _by_name(link: Any, statement: _Statement, literals: list[bytes]) -> bytes:
    prepared = _prepared.setdefault(link, set())
    if statement.name not in prepared:
        _execute(link, b"PREPARE %b AS %b" % statement)
        prepared.add(statement.name)
    return b"EXECUTE %b(%b)" % (statement.name, b",".join(literals))


def _inlined(statement: _Statement, literals: list[bytes]) -> bytes:
    """A prepared statement belongs to one session, which a pooler does not keep for us."""
    return _PARAMETER.sub(lambda number: literals[int(number[1]) - 1], statement.sql)


def _execute(link: Any, script: bytes) -> list[Any]:
    link.pgconn.send_query(script)
    results: list[Any] = link.wait(generators.execute(link.pgconn))
    for result in results:
        if result.status != pq.ExecStatus.FATAL_ERROR:
            continue
        if link.broken:
            raise psycopg.OperationalError("The connection was lost.")
        raise psycopg.errors.error_from_result(result)
    return results


@cache
def _decoder(table: Layout) -> msgspec.json.Decoder[Any]:
    row: Any = table.row
    return msgspec.json.Decoder(list[row])


def _select(shape: _Shape, first_parameter: int) -> str:
    table, columns, lock = shape
    where = " AND ".join(
        f"{quote(column)} = ANY(${number}::{_array_type(table, column)})"
        for number, column in enumerate(columns, first_parameter)
    )
    source = f"{quote(table.name)} WHERE {where} ORDER BY {quote(columns[0])}"
    return f"SELECT {listed(table.columns)} FROM {source} {lock}"


def _array_type(table: Layout, column: str) -> str:
    """With no length, to which a cast would cut a value silently."""
    return f"{str(table.fields[column].db_type(connection)).partition('(')[0]}[]"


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
