from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from costledger.backups.restoring import restore
from costledger.cli import commands
from costledger.db.sqlite.files import database_file


class Command(commands.Command):
    help = "Put back the SQLite database and the keys from a backup. Stop the server first."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="made by `costledger backup`")
        parser.add_argument(
            "--replace", action="store_true", help="move the present database and keys aside"
        )

    def run(self, file: Path, replace: bool, **_: Any) -> None:
        restored = restore(file, replace=replace)
        self.stdout.write(f"Restored {database_file()}.")
        if restored.replaced_files:
            self.note(f"What it replaced is in {restored.replaced_files}.")
        if restored.old_keys:
            self.note(f"Keys were being rotated. Set COSTLEDGER_OLD_KEYS from {restored.old_keys}.")
        self.note(
            "API keys that were revoked after the backup work again, and so do removed members "
            "and old passwords. Revoke them again, and run `costledger verify`."
        )
