from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from attempts.intake import legacy
from costledger.cli import commands
from costledger.spreadsheets.answers import add_answer_options, answering_from_options
from costledger.spreadsheets.reader import read_file
from guilds.changes import COMMAND_LINE


class Command(commands.Command):
    help = "Import daily totals from before detailed tracking. All or nothing; safe to repeat."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help=f"a table of {', '.join(legacy.COLUMNS)}")
        add_answer_options(parser)

    def run(self, file: Path, **options: Any) -> None:
        with answering_from_options(options):
            days = legacy.read_legacy(read_file(file))
        changed = legacy.import_legacy(days, COMMAND_LINE)
        calls, tokens = sum(day.calls for day in days), sum(day.input_tokens for day in days)
        self.stdout.write(f"days: {len(days):,}, calls: {calls:,}, input tokens: {tokens:,}")
        self.note(f"Days changed: {changed:,}.")
