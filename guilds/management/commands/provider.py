from argparse import ArgumentParser
from typing import Any

from costledger.cli import commands
from guilds import providers
from guilds.changes import COMMAND_LINE
from guilds.models import Provider, protocol_choices


class Command(commands.Command):
    help = "Add and list the providers that the server may call."

    def creates_database(self, options: dict[str, Any]) -> bool:
        return options["action"] == "add"

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = self.add_action(parser, self.add)
        add.add_argument("name")
        add.add_argument("--protocol", required=True, choices=list(protocol_choices()))
        add.add_argument("--base-url", required=True, help="as the provider's own SDK takes it")
        self.add_action(parser, self.list)

    def add(self, name: str, protocol: str, base_url: str, **_: Any) -> None:
        """Add a provider."""
        providers.save_provider(name, protocol, base_url, COMMAND_LINE, new=True)
        self.note(f"Added the provider {name}.")

    def list(self, **_: Any) -> None:
        """Print each provider's name, protocol and address."""
        for provider in Provider.objects.all():
            self.stdout.write(f"{provider.name}\t{provider.protocol}\t{provider.base_url}")
