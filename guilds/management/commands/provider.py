from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any

from costledger.cli import commands
from costledger.cli.terminal import table
from costledger.errors import Invalid
from guilds import providers
from guilds.changes import COMMAND_LINE
from guilds.models import Provider, protocol_choices
from guilds.presets import PRESETS


class Command(commands.Command):
    help = "Add, change and list the providers that the server may call."

    def creates_database(self, options: dict[str, Any]) -> bool:
        return options["action"] == "add"

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = self.add_action(parser, self.add)
        add.add_argument("name")
        add.add_argument("--preset", help="one of `provider presets`")
        add.add_argument("--protocol", choices=list(protocol_choices()), help="with no preset")
        add.add_argument("--base-url", help="as the provider's own SDK takes it")
        add.add_argument("--no-list-prices", dest="list_prices", action="store_false")
        change = self.add_action(parser, self.set)
        change.add_argument("name")
        change.add_argument("--preset", help="keeps the address, and turns list prices on")
        change.add_argument("--no-preset", dest="preset", action="store_const", const="")
        change.add_argument("--base-url", help="for every guild that uses the provider")
        change.add_argument("--list-prices", action=BooleanOptionalAction)
        alias = self.add_action(parser, self.alias)
        alias.add_argument("name")
        alias.add_argument("alias", nargs="?", help="a deployment's name, or an ARN")
        alias.add_argument("model", nargs="?", help="the model that it stands for")
        alias.add_argument("--remove", action="store_true")
        self.add_action(parser, self.list)
        self.add_action(parser, self.presets).set_defaults(needs_database=False)

    def add(
        self,
        name: str,
        preset: str | None,
        protocol: str | None,
        base_url: str | None,
        list_prices: bool,
        **_: Any,
    ) -> None:
        """Add a provider, from a preset or from a protocol and an address."""
        if preset:
            if protocol:
                providers.check_preset(preset, protocol, list_prices=False)
            providers.add_from_preset(
                name, preset, COMMAND_LINE, base_url=base_url, list_prices=list_prices
            )
        elif protocol and base_url is not None:
            providers.add_without_preset(name, protocol, base_url, COMMAND_LINE)
        else:
            raise Invalid("Give --preset, or both --protocol and --base-url.")
        self.note(f"Added the provider {name}.")

    def set(
        self,
        name: str,
        preset: str | None,
        base_url: str | None,
        list_prices: bool | None,
        **_: Any,
    ) -> None:
        """Change a provider's preset, address or use of list prices."""
        provider = providers.change_provider(
            name, COMMAND_LINE, base_url=base_url, preset=preset, list_prices=list_prices
        )
        preset = f"the preset {provider.preset}" if provider.preset else "no preset"
        self.note(f"{name} is at {provider.base_url}, with {preset} and {_pricing(provider)}.")

    def alias(
        self, name: str, alias: str | None, model: str | None, remove: bool, **_: Any
    ) -> None:
        """Say which model a name stands for, and so how it is priced. With no alias, list them."""
        aliases = providers.get_provider(name).aliases
        if alias is None and not remove:
            for each in sorted(aliases):
                self.stdout.write(f"{each}\t{aliases[each]}")
            return
        if alias is None or bool(model) == remove:
            raise Invalid("Give the alias, and either its model or --remove.")
        if remove and alias not in aliases:
            raise Invalid(f"{name} has no alias {alias[:200]!r}.")
        providers.set_alias(name, alias, model or "", COMMAND_LINE)
        self.note(f"{alias} is priced as {model or 'itself'} from now on.")

    def list(self, **_: Any) -> None:
        """Print each provider's name, protocol and address, and its preset if it has one."""
        for provider in Provider.objects.all():
            preset = f"\t{provider.preset}\t{_pricing(provider)}" if provider.preset else ""
            self.stdout.write(f"{provider.name}\t{provider.protocol}\t{provider.base_url}{preset}")

    def presets(self, **_: Any) -> None:
        """Print the presets."""
        headings = ["preset", "protocol", "address", "key", "list prices"]
        rows = [
            [
                p.name,
                p.protocol,
                p.base_url or "-",
                p.key_variable or "-",
                "yes" if p.vendor else "no",
            ]
            for p in PRESETS.values()
        ]
        self.stdout.write(table(headings, rows, text_columns=len(headings)))


def _pricing(provider: Provider) -> str:
    return "list prices" if provider.list_prices else "no list prices"
