"""SQLite, set up for durable commits from several processes and for integers past 64 bits."""

import sqlite3
from pathlib import Path
from typing import Any

from django.db.backends.sqlite3 import base
from filelock import FileLock

from costledger.db import patience


class _ExactSum:
    total: int | None = None

    def step(self, value: str | int | None) -> None:
        if value is not None:
            self.total = int(value) + (self.total or 0)

    def finalize(self) -> Any:
        return None if self.total is None else str(self.total)


def _exact_add(left: str, right: str) -> str:
    return str(int(left) + int(right))


def _compare_integers(left: str, right: str) -> int:
    difference = int(left) - int(right)
    return (difference > 0) - (difference < 0)


class DatabaseWrapper(base.DatabaseWrapper):
    def get_connection_params(self) -> dict[str, Any]:
        """The one thing that SQLite waits for is the lock on its whole file."""
        seconds = patience.current().for_answer or patience.TASK.for_answer
        return {"timeout": seconds} | super().get_connection_params()

    def get_new_connection(self, conn_params: dict[str, Any]) -> sqlite3.Connection:
        path = Path(conn_params["database"])
        if not path.exists():  # SQLite would create it. Only `migrate` may.
            raise sqlite3.OperationalError(f"There is no file {path.absolute()}.")
        connection = super().get_new_connection(conn_params)
        if connection.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            # Not in `init_command`: this ignores the timeout, so two at once need a lock.
            with FileLock(f"{path}.wal-lock"):
                connection.execute("PRAGMA journal_mode = WAL")
        connection.create_function("exact_add", 2, _exact_add, deterministic=True)
        connection.create_aggregate("exact_sum", 1, _ExactSum)
        connection.create_collation("exact_integer", _compare_integers)
        return connection
