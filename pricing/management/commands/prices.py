from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings

from costledger.cli import commands
from costledger.errors import Invalid
from guilds.changes import COMMAND_LINE
from guilds.management import add_owner, owner_id
from pricing.catalogue import sources, updating
from pricing.rates.discounts import set_discount


class Command(commands.Command):
    help = "Update list prices, or set a discount on them."

    def creates_database(self, options: dict[str, Any]) -> bool:
        return options["action"] == "update"

    def add_arguments(self, parser: ArgumentParser) -> None:
        source = self.add_action(parser, self.update).add_mutually_exclusive_group()
        source.add_argument("file", nargs="?", type=Path, help="default: COSTLEDGER_PRICE_URL")
        source.add_argument("--bundled", action="store_true", help="the installed package's")
        discount = self.add_action(parser, self.discount)
        add_owner(discount, "--house", "for the calls that the operator pays for")
        discount.add_argument("provider")
        discount.add_argument("percent", help="0 removes it")

    def update(self, file: Path | None, bundled: bool, **_: Any) -> None:
        """Take a newer genai-prices catalogue. A bad one changes nothing."""
        if file:
            catalogue = sources.from_file(file)
        elif bundled:
            catalogue = sources.bundled()
        elif settings.PRICE_URL:
            catalogue = sources.from_url(settings.PRICE_URL)
        else:
            raise Invalid("Name a file, set COSTLEDGER_PRICE_URL, or pass --bundled.")
        added = updating.update(catalogue, COMMAND_LINE)
        self.note(f"Took {catalogue.source}. Revisions added: {added:,}.")

    def discount(self, provider: str, percent: str, **options: Any) -> None:
        """Take a percentage off a provider's list prices, from now on."""
        set_discount(owner_id(options), provider, percent.removesuffix("%"), COMMAND_LINE)
        self.note(f"The discount at {provider} is set.")
