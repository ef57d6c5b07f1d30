import hashlib
import os
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from attempts.evaluations.comparisons import calls_needed
from attempts.offline import evaluation
from attempts.offline.logbook import open_logbook
from attempts.offline.prices import RunPrice, read_price
from attempts.offline.runner import Runner
from attempts.offline.target import Target, add_target_arguments
from costledger.cli import commands
from costledger.errors import Invalid
from costledger.files import write_json
from costledger.spreadsheets.reader import read_file

PRICE_VARIABLE = "JEV_EVAL_PRICING"


class Command(commands.Command):
    help = "Send a file of cases to Jev and write each result and its cost. Uses no database."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("cases", type=Path, help="JSON or JSON Lines of {id, comparisons}")
        add_target_arguments(parser)
        parser.add_argument("--pricing", type=Path, help=f"a rate as JSON; or set {PRICE_VARIABLE}")
        parser.add_argument("--output", type=Path, default=Path("evaluation-results.json"))
        parser.add_argument(
            "--settle", choices=["skip", "pay-again"], help="cases whose results a crash has lost"
        )

    def run(self, cases: Path, output: Path, settle: str | None, **options: Any) -> None:
        target = Target.from_options(options)
        data = read_file(cases, evaluation.MAX_CASES_BYTES)
        given, price = evaluation.read_cases(data), _price(options["pricing"], target.model)
        if output.is_dir():
            raise Invalid("--output must name a file.")
        # Named for whom it asks, so that no other model's answers are taken for this one's.
        asked = hashlib.sha256(f"{target.base_url} {target.model}".encode()).hexdigest()
        path = output.with_name(f"{output.stem}.{asked[:12]}.jsonl")
        with open_logbook(path) as logbook:
            if settle:
                logbook.settle(logbook.unfinished, settle)
            logbook.refuse_if_in_doubt("Run again with --settle skip or --settle pay-again.")
            remaining = [case for case in given if case.id not in logbook.done]
            self.note(target.plan(sum(calls_needed(case.comparisons) for case in remaining)))
            if len(remaining) < len(given):
                self.note(f"Finished cases come from {path}. Delete it to pay for them again.")
            stopped_by = Runner(logbook, target, lambda: price).run(iter(remaining), len(remaining))
            results = evaluation.results(given, path, target.model, price)
            write_json(output, results)
        done = sum(case["status"] == "done" for case in results["cases"])
        self.stdout.write(
            f"{done:,} of {len(given):,} cases done. Estimated cost: {logbook.total}."
        )
        self.note(f"Wrote {output}." + (f" Stopped early: {stopped_by}." if stopped_by else ""))
        if price and logbook.total.unpriced:
            self.note("Attempts made with no price have a retrospective estimate there.")
        if done < len(given):
            sys.exit(1)


def _price(path: Path | None, model: str) -> RunPrice | None:
    if path:
        return read_price(read_file(path), str(path), model)
    text = os.environ.get(PRICE_VARIABLE)
    return read_price(text.encode(), PRICE_VARIABLE, model) if text else None
