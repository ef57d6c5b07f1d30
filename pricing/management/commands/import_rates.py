from argparse import ArgumentParser
from pathlib import Path
from typing import Any, get_args

from costledger.cli import commands
from costledger.errors import Invalid
from costledger.spreadsheets.answers import add_answer_options, answering_from_options
from costledger.spreadsheets.reader import read_file
from guilds.changes import COMMAND_LINE
from guilds.management import add_owner, owner_id
from pricing.rates.revisions import Others, present
from pricing.sheets import applying, choosing, importing
from pricing.sheets.offers import Offer, Sheet


class Command(commands.Command):
    help = "Import every row of a CSV or .xlsx, or the named models of LiteLLM's or genai-prices' sheet."

    def creates_database(self, options: dict[str, Any]) -> bool:
        return options["house"] and not options["dry_run"]

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_owner(parser, "--house", "import the operator's rates")
        parser.add_argument("file", type=Path)
        parser.add_argument("--model", nargs="+", action="extend", default=[], metavar="NAME")
        parser.add_argument("--from", dest="vendor", help="whose price, where a sheet has several")
        parser.add_argument("--dry-run", action="store_true", help="show what would change")
        parser.add_argument(
            "--later",
            choices=get_args(Others),
            help="what becomes of revisions that start after a backdated price",
        )
        add_answer_options(parser)

    def run(
        self, file: Path, model: list[str], vendor: str | None, dry_run: bool, **options: Any
    ) -> None:
        guild_id = owner_id(options)
        with answering_from_options(options):
            sheet = importing.read_sheet(read_file(file, importing.MAX_SHEET_BYTES), file.name)
        applying.match_names(guild_id, sheet)
        offers, later = self._choose(guild_id, sheet, model, vendor), options["later"]
        for outcome in applying.import_offers(
            guild_id, sheet, offers, COMMAND_LINE, later=later, dry_run=dry_run
        ):
            self._report(outcome, later, dry_run)
        for remark in sheet.remarks:
            self.note(remark)

    def _report(self, outcome: applying.Outcome, later: Others | None, dry_run: bool) -> None:
        offer = outcome.offer
        added, withdrawn = ("would add", "would withdraw") if dry_run else ("added", "withdrawn")
        verdict = added if outcome.adds else "unchanged"
        self.stdout.write(f"{verdict}\t{offer.model}\t{offer.terms and offer.terms.summary()}")
        for rate in outcome.called_off + (outcome.hidden_by if later == "replace" else []):
            self.stdout.write(f"{withdrawn}\t{offer.model}\t{present(rate).summary()}")
        if outcome.hidden_by and later != "replace":
            self.note(
                f"{offer.model}: in force instead is {present(outcome.hidden_by[0]).summary()}."
            )
        for terms in [*offer.later, *map(present, outcome.still_scheduled)]:
            self.note(f"{offer.model} then costs {terms.summary()}.")
        if offer.left_out:
            self.note(f"{offer.model}: a rate cannot express {'; '.join(offer.left_out)}.")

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
