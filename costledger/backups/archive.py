"""The file's format, and what backing up and restoring both check."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.db import connection

from costledger import keyring
from costledger.errors import Invalid

# The members are named as in the data folder, so that `unzip` is enough to restore one.
DATABASE = "costledger.sqlite3"
OLD_KEYS = "old"  # COSTLEDGER_OLD_KEYS, if it was set.

_OWN_TOOLS = {"postgresql": "pg_dump and pg_restore", "mysql": "mysqldump and mysql"}


def require_sqlite() -> None:
    if tools := _OWN_TOOLS.get(connection.vendor):
        raise Invalid(
            f"This command is for SQLite. Use {tools}, and keep the three keys too: "
            'see "Backup and restore" in docs/operations.md.'
        )


def pack(path: Path, database: Path, keys: dict[str, str]) -> None:
    _check_intact(database)
    path.touch(mode=0o600)
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(database, DATABASE)
        for name, material in keys.items():
            archive.writestr(f"keys/{name}", material)


def read_keys(path: Path) -> dict[str, str]:
    with _opened(path) as archive:
        return {
            name: archive.read(f"keys/{name}").decode()
            for name in (*keyring.SETTING_NAMES, OLD_KEYS)
            if f"keys/{name}" in archive.namelist()
        }


def extract_database(path: Path, folder: Path) -> Path:
    with _opened(path) as archive:
        database = Path(archive.extract(DATABASE, folder))
    database.chmod(0o600)
    _check_intact(database)
    return database


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            archive.getinfo(DATABASE)
            yield archive
    except (BadZipFile, KeyError, EOFError, zlib.error):
        raise Invalid(f"{path} is damaged, or was not made by `costledger backup`.") from None


def _check_intact(database: Path) -> None:
    with connection.wrap_database_errors, closing(sqlite3.connect(database)) as copy:
        [verdict] = copy.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise Invalid(f"The database is damaged: {verdict}")
