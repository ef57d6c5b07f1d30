from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any

import msgspec

from attempts.alerts.trial import send_test_alert
from attempts.ledger.holds import release_ended_holds
from attempts.limits import editing
from attempts.limits.caps import Limits, Policy
from attempts.limits.mistakes import warnings
from attempts.limits.scopes import Ceiling, KeyDefaults, OneKey, Scope, whole_of
from attempts.limits.status import LimitStatus, status_of
from costledger.cli import commands
from costledger.wire import Body, Changes
from guilds.access import Principal
from guilds.changes import COMMAND_LINE
from guilds.management import add_owner, owner_id

Action = Callable[[Principal], Body]


def _status(principal: Principal) -> LimitStatus:
    return status_of(principal.guild.id)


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
        for flag, action, meaning in (
            ("--status", _status, "print the limits in force, their use and their refusals"),
            ("--release-holds", release_ended_holds, "release the holds of ended or overdue calls"),
            ("--test-alerts", send_test_alert, "send a test alert to each channel"),
        ):
            scope.add_argument(flag, dest="act", action="store_const", const=action, help=meaning)

    def run(
        self, key: str | None, kind: type[Scope] | None, act: Action | None, **options: Any
    ) -> None:
        guild_id = owner_id(options)
        principal = Principal.operator(guild_id, COMMAND_LINE)
        scope = OneKey.named(guild_id, key) if key else (kind or whole_of)(guild_id)
        if options["set"] is not None:
            editing.change_limits(principal, scope, Changes.decode(options["set"].encode(), Limits))
            for warning in warnings(Policy.of(guild_id), guild_id):
                self.note(warning)
        result = act(principal) if act else editing.get_limits(scope)
        self.stdout.write(msgspec.json.encode(result).decode())
