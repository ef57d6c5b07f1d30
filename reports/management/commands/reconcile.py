from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import msgspec

from costledger.cli import commands
from costledger.spreadsheets.answers import add_answer_options, answering_from_options
from costledger.spreadsheets.reader import read_file
from guilds.management import add_owner, owner_id
from guilds.models import Guild
from reports.reconciliation import terminal
from reports.reconciliation.reconcile import MAX_BILL_BYTES, reconcile


class Command(commands.Command):
    help = "Set the ledger beside a provider's bill, and explain the gap."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_owner(parser, "--house", "all attempts that the operator paid for")
        parser.add_argument("files", nargs="+", help="usage and cost exports of one account")
        parser.add_argument("--provider", help="in any case; by default it is told from the bill")
        parser.add_argument("--json", action="store_true")
        add_answer_options(parser)

    def run(self, files: list[str], provider: str | None, json: bool, **options: Any) -> None:
        if options["house"] and options["guild"]:  # With --house, the first word is a file too.
            files, options["guild"] = [options["guild"], *files], None
        guild = Guild.objects.get(id=owner_id(options))
        bills = [(name, read_file(Path(name), MAX_BILL_BYTES)) for name in files]
        with answering_from_options(options):
            result = reconcile(guild, bills, provider)
        self.stdout.write(msgspec.json.encode(result).decode() if json else terminal.render(result))
