import shutil
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

from django.conf import settings

from costledger import clock, keyring
from costledger.backups import archive
from costledger.db.sqlite import files
from costledger.errors import Invalid
from costledger.files import write_durably


class Restored(NamedTuple):
    replaced_files: Path | None  # The folder that they were moved to.
    old_keys: Path | None  # If the backup was taken during a rotation.


def restore(source: Path, *, replace: bool) -> Restored:
    """Nothing is changed until the whole backup has been read, and nothing is ever deleted."""
    archive.require_sqlite()
    database, keys = files.database_file(), _key_files(archive.read_keys(source))
    _check_unused(database)
    if (taken := _in_the_way(database, keys)) and not replace:
        raise Invalid(f"{taken[0]} exists. Add --replace to move it aside and restore.")
    database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=database.parent, prefix=".restore-") as folder:
        draft = archive.extract_database(source, Path(folder))
        _check_unused(database)  # Again, because a large backup takes minutes to unpack.
        replaced = _move_aside(_in_the_way(database, keys))
        keyring.data_folder("keys")
        for path, material in keys.items():
            write_durably(path, material.encode())
        files.move_durably(draft, database)  # Last, so that no process finds it without its keys.
    old_keys = keyring.key_file(archive.OLD_KEYS)
    return Restored(replaced, old_keys if old_keys in keys else None)


def _key_files(saved: dict[str, str]) -> dict[Path, str]:
    """What to write. A key that comes from a setting stays off the disk, and must fit."""
    unconfigured = dict(saved)
    for purpose, name in keyring.SETTING_NAMES.items():
        if not (settings.CONFIGURED_KEYS[purpose] and purpose in saved):
            continue
        if unconfigured.pop(purpose) not in keyring.with_old_keys(purpose):
            raise Invalid(
                f"{name} is not the backup's key. Unset it, or add the backup's to "
                "COSTLEDGER_OLD_KEYS."
            )
    return {keyring.key_file(name): material for name, material in unconfigured.items()}


def _check_unused(database: Path) -> None:
    if files.is_open_elsewhere(database):
        raise Invalid(f"{database} is in use. Stop every costledger process first.")


def _in_the_way(database: Path, keys: dict[Path, str]) -> list[Path]:
    # SQLite would apply a log that is left over to the restored database.
    parts = [Path(f"{database}{suffix}") for suffix in ("", "-wal", "-shm", "-journal")]
    other_keys = [path for path in keys if path.exists() and path.read_text().strip() != keys[path]]
    return [*filter(Path.exists, parts), *other_keys]


def _move_aside(paths: list[Path]) -> Path | None:
    if not paths:
        return None
    prefix = f"replaced-{clock.now():%Y%m%dT%H%M%S}-"
    folder = Path(mkdtemp(dir=keyring.data_folder("backups"), prefix=prefix))
    for path in paths:
        shutil.move(path, folder)
    return folder
