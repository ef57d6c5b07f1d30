import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import msgspec

from attempts.hosting.settings import ReceiptTerms, change_terms
from costledger import wire
from costledger.cli import commands
from costledger.wire import Changes
from guilds.access import Principal
from guilds.changes import COMMAND_LINE
from guilds.directory import get_guild
from guilds.management import add_owner, owner_id
from reports.receipts import checking, documents, public_keys, sealing
from reports.receipts.documents import Hash, Proof, Receipt
from reports.receipts.files import Misleading, read_document, read_leaves


class Command(commands.Command):
    help = "Seal savings receipts, set their terms, and verify one offline."

    def creates_database(self, options: dict[str, Any]) -> bool:
        sets_terms = any(options.get(name) is not None for name in ReceiptTerms.__struct_fields__)
        return sets_terms and options["house"]

    def add_arguments(self, parser: ArgumentParser) -> None:
        self.add_action(parser, self.seal).add_argument("guild", nargs="?", help="all if absent")
        key = self.add_action(parser, self.key)
        key.add_argument("--all", action="store_true", help="earlier keys too, one on each line")
        terms = self.add_action(parser, self.terms)
        add_owner(terms, "--house", "the terms of every guild that has none of its own")
        terms.add_argument("--take-rate", help="such as 0.25")
        terms.add_argument("--min-audits", type=int)
        terms.add_argument("--reasoning-tokens", type=int)
        verify = self.add_action(parser, self.verify)
        verify.set_defaults(needs_database=False)
        verify.add_argument("file", type=Path)
        verify.add_argument(
            "--public-key",
            action="append",
            help="in hexadecimal, as the operator published it; repeat it to trust several",
        )
        verify.add_argument("--prev", type=Path, help="the receipt before it in its series")
        verify.add_argument("--proof", type=Path)
        verify.add_argument("--rows", type=Path, help="its leaves")

    def seal(self, guild: str | None, **_: Any) -> None:
        """Seal every finished day, and print each."""
        for each in [get_guild(guild)] if guild else sealing.guilds_with_receipts():
            for day in sealing.seal_due_days(each):
                self.stdout.write(f"{each.id}\t{day}")

    def key(self, **options: Any) -> None:
        """Print the public key that verifies new receipts."""
        self.stdout.write(documents.public_key())
        if options["all"]:
            for earlier in public_keys.earlier_keys():
                self.stdout.write(earlier.public_key)

    def terms(self, **options: Any) -> None:
        """Print the terms of future receipts, after changing those that are given."""
        names = ReceiptTerms.__struct_fields__
        given = {name: options[name] for name in names if options[name] is not None}
        operator = Principal.operator(owner_id(options), COMMAND_LINE)
        terms = change_terms(operator, Changes.of(ReceiptTerms, **given))
        self.stdout.write(msgspec.json.encode(terms).decode())

    def verify(self, file: Path, public_key: list[str] | None, **paths: Any) -> None:
        """Check a receipt with no database. A failed check exits 1."""
        try:
            checks = self._checks(read_document(file, Receipt), public_key, paths)
        except Misleading as fault:
            self.note(str(fault))
            checks = {"form": False}
        for name, holds in checks.items():
            self.stdout.write(f"{name}\t{'ok' if holds else 'FAILED'}")
        if not all(checks.values()):
            sys.exit(1)

    def _checks(
        self, receipt: Receipt, keys: list[str] | None, paths: dict[str, Any]
    ) -> dict[str, bool]:
        trusted = self._trusted_keys(receipt, keys)
        checks = {
            "signature": any(checking.is_signed_by(receipt, key) for key in trusted),
            "fee": checking.fee_follows_from_bound(receipt),
        }
        if paths["prev"]:
            checks["chain"] = checking.follows(receipt, read_document(paths["prev"], Receipt))
        if paths["proof"]:
            checks["proof"] = checking.includes(receipt, read_document(paths["proof"], Proof))
        if paths["rows"]:
            leaves = read_leaves(paths["rows"])
            checks["root"], checks["totals"] = checking.root_and_totals_match(receipt, leaves)
        return checks

    def _trusted_keys(self, receipt: Receipt, given: list[str] | None) -> list[str]:
        if given is None:
            self.note("With no --public-key, this shows that it is intact, but not who signed it.")
            return [receipt.public_key]
        keys = [wire.convert(key, Hash, "--public-key") for key in given]
        if receipt.public_key not in keys:
            self.note(
                f"The receipt names another key, {receipt.public_key}. Trust it only if the "
                "operator has published it, as after a rotation."
            )
        return keys
