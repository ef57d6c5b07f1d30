import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, close_old_connections, connections, models, transaction

from costledger.db import patience

T = TypeVar("T")

DELETE_BATCH_ROWS = 500
DELETE_SEARCH_ROWS = 50_000

_threads = ThreadPoolExecutor(
    4, "database", initializer=patience.adopt, initargs=(patience.LOOKUP,)
)


async def in_thread(function: Callable[..., T], *args: Any) -> T:
    """Run ORM code from the event loop, on a connection that is replaced if it has died."""

    def run() -> T:
        close_old_connections()
        return function(*args)

    return await asyncio.get_running_loop().run_in_executor(_threads, run)


@contextmanager
def snapshot() -> Iterator[None]:
    """Let several queries see one moment of the database, without blocking any writer."""
    db: Any = connections[DEFAULT_DB_ALIAS]
    if db.in_atomic_block:
        yield
        return
    db.ensure_connection()
    isolate = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    if db.vendor == "sqlite":
        db.transaction_mode = "DEFERRED"
    try:
        with transaction.atomic(), db.cursor() as cursor:
            if db.vendor != "sqlite":
                cursor.execute(isolate)
            yield
    finally:
        if db.vendor == "sqlite":
            db.transaction_mode = "IMMEDIATE"


def delete_in_batches(
    rows: models.QuerySet[Any], within: Callable[[], AbstractContextManager[Any]] = nullcontext
) -> int:
    """Delete a few rows in each transaction, so that live writes wait for moments only.

    Each batch runs inside `within()`, and checks the conditions of `rows` again. Unlike Django's
    `delete`, this works on immutable tables too, and does not cascade.
    """
    deleted = 0
    # Search seldom: each search must step over the index entries of the rows deleted so far.
    while keys := sorted(rows.values_list("pk", flat=True)[:DELETE_SEARCH_ROWS]):
        for start in range(0, len(keys), DELETE_BATCH_ROWS):
            batch: Any = rows.filter(pk__in=keys[start : start + DELETE_BATCH_ROWS])
            with within():
                deleted += batch._raw_delete(DEFAULT_DB_ALIAS)
    return deleted
