"""The database's file. Connecting never creates it: a mistyped path would look like no usage."""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.db import connection

from costledger.files import sync


def database_file() -> Path:
    return Path(connection.settings_dict["NAME"]).absolute()


def has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def create_database_file() -> None:
    if not (path := database_file()).exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)


def copy_database(target: Path) -> None:
    """Copies one moment of the database, and blocks no writer."""
    connection.ensure_connection()
    target.touch(mode=0o600)
    with connection.wrap_database_errors, closing(sqlite3.connect(target)) as copy:
        connection.connection.backup(copy)


def is_open_elsewhere(path: Path) -> bool:
    """Every connection in WAL mode holds a shared lock, even an idle one."""
    if not has_content(path):
        return False
    with closing(sqlite3.connect(path, timeout=0)) as probe:
        try:
            probe.execute("PRAGMA locking_mode = EXCLUSIVE")
            probe.execute("BEGIN EXCLUSIVE")
        except sqlite3.DatabaseError as error:  # A damaged file gives other errors.
            return error.sqlite_errorname.startswith("SQLITE_BUSY")
    return False


def move_durably(source: Path, target: Path) -> None:
    sync(source)
    source.replace(target)
    sync(target.parent)
