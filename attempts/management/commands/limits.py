from argparse import ArgumentParser
from typing import Any

import msgspec

from attempts.limits import editing
from attempts.limits.caps import Limits
from attempts.limits.scopes import Ceiling, KeyDefaults, OneKey, Scope, whole_of
from costledger.cli import commands
from costledger.wire import Changes
from guilds.access import Principal
from guilds.changes import COMMAND_LINE
from guilds.management import add_owner, owner_id


class Command(commands.Command):
    help = "Print a scope's limits as JSON, after changing them if --set is given."

    def creates_database(self, options: dict[str, Any]) -> bool:
        return options["house"] and options["set"] is not None

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_owner(parser, "--house", "the deployment, service keys, or every guild's ceiling")
        scope = parser.add_mutually_exclusive_group()
        scope.add_argument("--key", metavar="NAME", help="one key")
        for flag, kind, meaning in (
            ("--key-defaults", KeyDefaults, "each key that sets no such limit itself"),
            ("--ceiling", Ceiling, "what the operator will pay for the guild"),
        ):
            scope.add_argument(flag, dest="kind", action="store_const", const=kind, help=meaning)
        parser.add_argument("--set", metavar="JSON", help="as the API's PUT takes it")

    def run(self, key: str | None, kind: type[Scope] | None, **options: Any) -> None:
        guild_id = owner_id(options)
        scope = OneKey.named(guild_id, key) if key else (kind or whole_of)(guild_id)
        if options["set"] is not None:
            changes = Changes.decode(options["set"].encode(), Limits)
            editing.change_limits(Principal.operator(guild_id, COMMAND_LINE), scope, changes)
        self.stdout.write(msgspec.json.encode(editing.get_limits(scope)).decode())
