from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from costledger.cli import commands
from costledger.errors import Invalid
from costledger.spreadsheets.reader import read_file
from guilds.changes import COMMAND_LINE
from guilds.management import add_owner, owner_id
from pricing.sheets import choosing, importing
from pricing.sheets.offers import Offer, Sheet


class Command(commands.Command):
    help = "Import every row of a CSV, or the named models of LiteLLM's or genai-prices' sheet."

    def creates_database(self, options: dict[str, Any]) -> bool:
        return options["house"] and not options["dry_run"]

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_owner(parser, "--house", "import house rates")
        parser.add_argument("file", type=Path)
        parser.add_argument("--model", nargs="+", action="extend", default=[], metavar="NAME")
        parser.add_argument("--from", dest="vendor", help="whose price, where a sheet has several")
        parser.add_argument("--dry-run", action="store_true", help="show what would change")

    def run(
        self, file: Path, model: list[str], vendor: str | None, dry_run: bool, **options: Any
    ) -> None:
        guild_id = owner_id(options)
        sheet = importing.read_sheet(read_file(file, importing.MAX_SHEET_BYTES), file.name)
        offers = self._choose(guild_id, sheet, model, vendor)
        added = importing.import_offers(guild_id, offers, COMMAND_LINE, dry_run=dry_run)
        for offer, is_new in zip(offers, added, strict=True):
            verdict = ("would add" if dry_run else "added") if is_new else "unchanged"
            self.stdout.write(f"{verdict}\t{offer.model}\t{offer.terms and offer.terms.summary()}")
            for terms in offer.later:
                self.note(f"{offer.model} then costs {terms.summary()}.")
            if offer.left_out:
                self.note(f"{offer.model}: a rate cannot express {'; '.join(offer.left_out)}.")
        for remark in sheet.remarks:
            self.note(remark)

    def _choose(
        self, guild_id: str, sheet: Sheet, models: list[str], vendor: str | None
    ) -> list[Offer]:
        if not sheet.is_public:
            if missing := set(models) - {offer.model for offer in sheet.offers}:
                raise Invalid(f"The file does not list {', '.join(sorted(missing))}.")
            return [offer for offer in sheet.offers if not models or offer.model in models]
        if not models:
            raise Invalid("Name the models to take from a public sheet, with --model.")
        offers, used_at = [], choosing.vendors_in_use(guild_id, sheet)
        for model in models:
            vendors = set(used_at.get(model, {}).values())
            offer = choosing.find_offer(
                sheet, model, vendor or (vendors.pop() if len(vendors) == 1 else None)
            )
            if not offer.is_makers_price_of(model) or offer.model != model:
                self.note(f"{model}: this is the price of {offer.model} at {offer.vendor}.")
            offers.append(offer.named(model))
        return offers
