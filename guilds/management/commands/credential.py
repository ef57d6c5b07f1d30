from argparse import ArgumentParser
from typing import Any

from costledger.cli import commands
from costledger.cli.terminal import read_secret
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
            if method == self.set:
                action.add_argument(
                    "--default",
                    action="store_true",
                    help="use it for calls that name no provider; a stored key need not be given",
                )

    def set(self, provider: str, default: bool, **options: Any) -> None:
        """Read the provider's key from standard input and store it encrypted. Makes no call."""
        guild_id, found = owner_id(options), providers.get_provider(provider)
        may_keep = default and providers.find_credential(guild_id, found) is not None
        secret = read_secret(None if may_keep else "Provider's key: ")
        if secret or not may_keep:
            providers.set_credential(guild_id, provider, secret, COMMAND_LINE)
            self.note(f"Stored the credential for {provider}.")
        if default:
            providers.make_default(guild_id, provider, COMMAND_LINE)
            self.note(f"{provider} is the default for {found.protocol} calls.")
        elif not providers.is_default(guild_id, found):
            self.note(f"It is not the default. Call it at /p/{provider}, or add --default.")

    def remove(self, provider: str, **options: Any) -> None:
        """Forget the provider's key."""
        providers.remove_credential(owner_id(options), provider, COMMAND_LINE)
