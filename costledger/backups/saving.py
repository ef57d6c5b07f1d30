from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings

from costledger import keyring
from costledger.backups import archive
from costledger.db.sqlite import files
from costledger.errors import Invalid
from costledger.runtime import startup


def back_up(target: Path) -> None:
    """Takes an outdated schema as it is, because a backup comes before an upgrade."""
    archive.require_sqlite()
    startup.require_ledger()
    startup.check_keys()
    if target.exists():
        raise Invalid(f"{target} exists. Name a new file.")
    if not target.parent.is_dir():
        raise Invalid(f"There is no folder {target.parent}.")
    with TemporaryDirectory(dir=target.parent, prefix=".backup-") as folder:
        copy, draft = Path(folder, archive.DATABASE), Path(folder, "draft.zip")
        files.copy_database(copy)
        archive.pack(draft, copy, _keys_in_use())
        target.touch(mode=0o600, exist_ok=False)  # Another backup may have taken the name.
        files.move_durably(draft, target)


def _keys_in_use() -> dict[str, str]:
    keys: dict[str, str | None] = {
        name: keyring.existing_key(name) for name in keyring.SETTING_NAMES
    }
    keys[archive.OLD_KEYS] = ",".join(settings.OLD_KEYS)
    return {name: material for name, material in keys.items() if material}
