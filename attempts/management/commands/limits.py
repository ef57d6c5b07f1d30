from argparse import ArgumentParser
from typing import Any

import msgspec

from attempts.limits import editing
from attempts.limits.caps import CEILING, GUILD, KEY_DEFAULTS
from costledger.cli import commands
from guilds.changes import COMMAND_LINE
from guilds.management import add_owner, owner_id


class Command(commands.Command):
    help = "Print a scope's limits as JSON, after changing them if --set is given."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_owner(parser, "--house", "the deployment, service keys, or every guild's ceiling")
        scope = parser.add_mutually_exclusive_group()
        scope.add_argument("--key", metavar="NAME", help="one key")
        for flag, name, meaning in (
            ("--key-defaults", KEY_DEFAULTS, "each key that sets no such limit itself"),
            ("--ceiling", CEILING, "what the operator will pay for the guild"),
        ):
            scope.add_argument(flag, dest="scope", action="store_const", const=name, help=meaning)
        parser.add_argument("--set", metavar="JSON", help="as the API's PUT takes it")

    def run(self, key: str | None, scope: str | None, **options: Any) -> None:
        guild_id = owner_id(options)
        scope = editing.scope_of_key(guild_id, key) if key else scope or GUILD
        if options["set"] is not None:
            editing.change_limits(guild_id, scope, options["set"].encode(), COMMAND_LINE)
        self.stdout.write(msgspec.json.encode(editing.get_limits(guild_id, scope)).decode())
