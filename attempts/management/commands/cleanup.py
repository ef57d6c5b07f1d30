from typing import Any

from attempts import retention
from costledger.cli import commands


class Command(commands.Command):
    help = "Delete what has passed its retention, once. The scheduler does this every hour."

    def run(self, **_: Any) -> None:
        deleted = retention.clean_up()
        for table, rows in sorted(deleted.items()):
            self.stdout.write(f"{table}\t{rows}")
        self.note(f"Deleted {deleted.total():,} rows.")
