import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from costledger.cli import commands
from guilds import providers
from guilds.changes import COMMAND_LINE
from guilds.management import add_owner, owner_id


class Command(commands.Command):
    help = "Store or remove a provider's key."

    def add_arguments(self, parser: ArgumentParser) -> None:
        for method in (self.set, self.remove):
            action = self.add_action(parser, method)
            add_owner(action, "--shared", "the operator's credential, for service keys")
            action.add_argument("provider")

    def set(self, provider: str, **options: Any) -> None:
        """Read the provider's key from standard input and store it encrypted. Makes no call."""
        guild_id = owner_id(options)
        secret = getpass("Provider's key: ") if sys.stdin.isatty() else sys.stdin.read(8192)
        providers.set_credential(guild_id, provider, secret, COMMAND_LINE)
        self.note(f"Stored the credential for {provider}.")

    def remove(self, provider: str, **options: Any) -> None:
        """Forget the provider's key."""
        providers.remove_credential(owner_id(options), provider, COMMAND_LINE)
