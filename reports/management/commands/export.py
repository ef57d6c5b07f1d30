from argparse import ArgumentParser
from typing import Any

from costledger import wire
from costledger.cli import commands
from guilds.directory import get_guild
from reports.usage.attempt_selection import AttemptSelection
from reports.usage.export import whole_csv


class Command(commands.Command):
    help = "Print a guild's attempts as CSV, newest first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("guild")
        parser.add_argument("--range", default="30d", help="today, 7d, 30d, 90d, mtd or custom")
        parser.add_argument("--start", help="with custom: the first day")
        parser.add_argument("--end", help="with custom: the day after the last")
        parser.add_argument("--excel", action="store_true", help="as the pages download it")

    def run(self, guild: str, excel: bool, **options: Any) -> None:
        selection = wire.convert(
            {n: options[n] for n in ("range", "start", "end")}, AttemptSelection
        )
        for text in whole_csv(get_guild(guild).id, selection, for_excel=excel):
            self.stdout.write(text, ending="")
