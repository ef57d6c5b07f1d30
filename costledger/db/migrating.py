"""Migrations that one process runs at a time, and that finish after an interruption anywhere."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import DEFAULT_DB_ALIAS, DatabaseError, connection, connections, models, transaction
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ProjectState
from filelock import FileLock

_ADVISORY_LOCK_ID = 0x636F73746C6564
_NAMED_LOCK = "CONCAT('costledger.', LEFT(SHA2(DATABASE(), 256), 32))"
# What MySQL and MariaDB answer when the change that a statement asks for is already there.
_ALREADY_APPLIED = {1005, 1022, 1050, 1051, 1054, 1060, 1061, 1068, 1091, 1826, 3821, 3822}


def has_table(model: type[models.Model]) -> bool:
    return model._meta.db_table in connection.introspection.table_names()


def pending_migrations() -> list[Migration]:
    executor = MigrationExecutor(connection)
    return [step for step, _ in executor.migration_plan(executor.loader.graph.leaf_nodes())]


@contextmanager
def migration_lock() -> Iterator[None]:
    """Waits for any other `migrate`. The lock ends with its process or connection, even in a crash."""
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        with FileLock(f"{connection.settings_dict['NAME']}.migrate-lock"):
            yield
        return
    holder = connection.copy()
    try:
        with holder.cursor() as cursor:
            while not _try_lock(cursor):
                time.sleep(0.2)
        yield
    finally:
        holder.close()


def _try_lock(cursor: Any) -> bool:
    if connection.vendor == "mysql":
        cursor.execute(f"SELECT GET_LOCK({_NAMED_LOCK}, 0)")
        return bool(cursor.fetchone()[0])
    # A lock of the transaction, because a pooler would pass a session's on to its next client.
    cursor.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0")
    cursor.execute(f"SELECT pg_try_advisory_xact_lock({_ADVISORY_LOCK_ID})")
    [is_ours] = cursor.fetchone()
    if not is_ours:
        cursor.execute("ROLLBACK")
    return bool(is_ours)


def _query(sql: str, params: list[Any] | None = None) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []


class ResumableExecutor(MigrationExecutor):
    """Applies a migration in one transaction, or on MySQL, which cannot, through a journal."""

    def __init__(self, progress_callback: Any = None) -> None:
        super().__init__(connections[DEFAULT_DB_ALIAS], progress_callback)

    def apply_migration(
        self, state: ProjectState, migration: Migration, *args: Any, **kwargs: Any
    ) -> ProjectState:
        if connection.features.can_rollback_ddl:
            # Django commits a migration, and then the row saying that it ran. After a crash between
            # the two it would run again and fail, so both go in one transaction.
            with connection.constraint_checks_disabled(), transaction.atomic():
                return super().apply_migration(state, migration, *args, **kwargs)
        self._report("apply_start", migration)
        journal = _Journal(migration)
        for position, operation in enumerate(migration.operations):
            step = Migration(migration.name, migration.app_label)
            step.operations = [operation]
            state = journal.apply(position, step, state)
        with transaction.atomic():
            for app_label, name in migration.replaces or [(migration.app_label, migration.name)]:
                self.recorder.record_applied(app_label, name)
            journal.forget()
        self._report("apply_success", migration)
        return state

    def _report(self, event: str, migration: Migration) -> None:
        if self.progress_callback:
            self.progress_callback(event, migration, False)


class _Journal:
    """Progress through one migration on MySQL, where each DDL statement commits by itself.

    An operation's statements are saved before the first one runs, because Django derives them
    from the live schema and could not do so again from a half-changed one.
    """

    def __init__(self, migration: Migration) -> None:
        self.name = str(migration)
        _query(
            "CREATE TABLE IF NOT EXISTS migration_journal (migration varchar(255), position int,"
            " statements longtext NOT NULL, done int NOT NULL, PRIMARY KEY (migration, position))"
        )
        rows = _query(
            "SELECT position, statements, done FROM migration_journal WHERE migration = %s",
            [self.name],
        )
        self.begun = {position: (json.loads(plan), done) for position, plan, done in rows}

    def apply(self, position: int, step: Migration, state: ProjectState) -> ProjectState:
        if position in self.begun:
            statements, done = self.begun[position]
            self._run(position, statements, done, first_in_doubt=True)
            return step.mutate_state(state, preserve=False)
        if not step.operations[0].reduces_to_sql:
            with connection.schema_editor() as editor, transaction.atomic():
                state = step.apply(state, editor)
                self._begin(position, [])
            return state
        with connection.schema_editor(collect_sql=True) as editor:
            state = step.apply(state, editor)
        self._begin(position, editor.collected_sql)
        self._run(position, editor.collected_sql, 0, first_in_doubt=False)
        return state

    def forget(self) -> None:
        _query("DELETE FROM migration_journal WHERE migration = %s", [self.name])

    def _begin(self, position: int, statements: list[str]) -> None:
        _query(
            "INSERT INTO migration_journal VALUES (%s, %s, %s, 0)",
            [self.name, position, json.dumps(statements)],
        )

    def _run(self, position: int, statements: list[str], done: int, first_in_doubt: bool) -> None:
        """After a crash, the first statement left may have run without being counted as done."""
        for index in range(done, len(statements)):
            try:
                _query(statements[index])
            except DatabaseError as error:
                if not (first_in_doubt and index == done and error.args[0] in _ALREADY_APPLIED):
                    raise
            _query(
                "UPDATE migration_journal SET done = %s WHERE migration = %s AND position = %s",
                [index + 1, self.name, position],
            )
