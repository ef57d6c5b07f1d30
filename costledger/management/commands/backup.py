from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from costledger.backups.saving import back_up
from costledger.cli import commands
from costledger.db.sqlite.files import database_file


class Command(commands.Command):
    help = "Write the SQLite database and the keys to a new file. Safe while the server runs."
    needs_database = False  # It checks for itself, and must not migrate.

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="such as costledger.zip")

    def run(self, file: Path, **_: Any) -> None:
        back_up(file)
        self.stdout.write(f"Backed up {database_file()} to {file.absolute()}.")
        self.note("The file holds the keys to every stored credential. Keep it private.")
