"""PostgreSQL with limits on every wait, and with no session state, so that it can be pooled."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg import pq

from costledger.db import patience

HEALTH_CHECK_SECONDS = 2


class _Connection(psycopg.Connection[Any]):
    """The server's own timeouts cannot notice a silent network or a frozen server."""

    answer_seconds: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.answer_seconds)
        except psycopg.OperationalError:
            if self.pgconn.transaction_status != pq.TransactionStatus.ACTIVE:
                raise
            self.close()
            raise psycopg.OperationalError("The database did not answer in time.") from None


class _Driver:
    """psycopg, as Django uses it, making our connections."""

    connect = _Connection.connect

    def __getattr__(self, name: str) -> Any:
        return getattr(psycopg, name)


class DatabaseWrapper(base.DatabaseWrapper):
    Database: Any = _Driver()
    # Behind a pooler, each transaction may run in another session.
    is_pooled = False

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        connection.answer_seconds = patience.current().for_answer
        return connection

    def init_connection_state(self) -> None:
        super().init_connection_state()
        [session] = self.connection.execute("SELECT pg_backend_pid()").fetchone()
        self.is_pooled = session != self.connection.info.backend_pid  # A pooler makes one up.

    def is_usable(self) -> bool:
        if self.connection is None:
            return False
        self.connection.answer_seconds = HEALTH_CHECK_SECONDS
        try:
            return super().is_usable()
        finally:
            self.connection.answer_seconds = patience.current().for_answer

    def is_about_to_begin(self) -> bool:
        """psycopg begins a transaction with its first statement, and follows the server's word."""
        status = self.connection.pgconn.transaction_status
        return self.in_atomic_block and status == pq.TransactionStatus.IDLE

    @staticmethod
    def transaction_limits() -> str:
        limits = patience.current()
        return (
            f"SET LOCAL lock_timeout = '{limits.for_lock or 0}s';"
            f"SET LOCAL idle_in_transaction_session_timeout = '{limits.idle_in_transaction}s'"
        )

    def create_cursor(self, name: str | None = None) -> Any:
        if self.is_about_to_begin():
            self.connection.execute(self.transaction_limits())
        outlives_session = self.is_pooled and not self.in_atomic_block
        return super().create_cursor(None if outlives_session else name)
