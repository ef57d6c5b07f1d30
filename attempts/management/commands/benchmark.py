import sys
import time
from argparse import ArgumentParser
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from attempts.offline.logbook import open_logbook
from attempts.offline.manifest import PROXY, AttemptRow, Manifest
from attempts.offline.prices import price_in_folder
from attempts.offline.runner import FATAL_ERRORS, Bounds, Runner
from attempts.offline.runs import RunFolder, benchmark_root
from attempts.offline.sources import images, pairs, text
from attempts.offline.target import Target, add_target_arguments
from costledger import wire
from costledger.cli import commands
from costledger.errors import Invalid
from costledger.spreadsheets.answers import add_answer_options, answering_from_options
from pricing.money import to_micros

WATCH_SECONDS = 30


class Command(commands.Command):
    help = "Try a model on labelled data under BENCHMARK_ROOT. Uses no database."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        prepare = self.add_action(parser, self.prepare)
        prepare.add_argument("--seed", type=int, default=0)
        prepare.add_argument("--credit", action="append", default=[], help="who labelled the data")
        prepare.add_argument("--text", type=Path, metavar="CSV")
        prepare.add_argument("--text-cases", type=int, default=10_000)
        prepare.add_argument("--id-column", default="id")
        prepare.add_argument("--text-column", default="comment_text")
        prepare.add_argument("--label-columns", nargs="+", default=text.JIGSAW_LABELS)
        prepare.add_argument("--images", type=Path, metavar="FOLDER", help="holds spam and ham")
        prepare.add_argument("--image-cases", type=int, default=2000)
        prepare.add_argument("--pairs", type=Path, metavar="CSV", help="query and reference ids")
        prepare.add_argument(
            "--archives", nargs="+", default=[], metavar="ZIP", help="files or URLs"
        )
        prepare.add_argument("--pair-cases", type=int, default=1000)
        add_answer_options(prepare)

        run = self.add_action(parser, self.run_)
        add_target_arguments(run)
        run.add_argument("--max-attempts", type=int, default=15_000)
        run.add_argument("--max-input-tokens", type=int, default=100_000_000)
        run.add_argument("--max-spend", help="in the currency of pricing.json")

        settle = self.add_action(parser, self.settle)
        settle.add_argument("choice", choices=["skip", "pay-again"])
        settle.add_argument("cases", nargs="*", help="all that are in doubt, if none is named")
        self.add_action(parser, self.summarize).add_argument("--watch", action="store_true")

    def prepare(self, seed: int, credit: list[str], **given: Any) -> None:
        """Build the manifest. Calls no provider."""
        manifest, credits = Manifest(benchmark_root()), list(credit)
        entries: list[AttemptRow] = []
        if min(given["text_cases"], given["image_cases"], given["pair_cases"]) < 1:
            raise Invalid("A number of cases must be at least 1.")
        if given["text"]:
            columns = (given["id_column"], given["text_column"], given["label_columns"])
            with answering_from_options(given):
                entries += text.read(given["text"], *columns, given["text_cases"], seed)
            credits += [text.JIGSAW_CREDIT] if columns[2] == text.JIGSAW_LABELS else []
        if given["images"]:
            entries += images.read(
                given["images"], manifest.assets, given["image_cases"], seed, self.note
            )
        if given["pairs"]:
            with answering_from_options(given):
                entries += pairs.read(
                    given["pairs"], given["archives"], manifest.assets, given["pair_cases"], seed
                )
            credits.append(pairs.CREDIT)
        if not entries:
            raise Invalid("There are no cases. Name a source with --text, --images or --pairs.")
        manifest.write(entries, seed, credits)
        counts = Counter((entry.modality, entry.label) for entry in entries)
        for modality in sorted({modality for modality, _ in counts}):
            self.stdout.write(
                f"{modality}\t{counts[modality, True]} positive\t{counts[modality, False]} negative"
            )
        self.stdout.write(f"manifest\t{manifest.digest()}")
        self.note(PROXY)

    def run_(
        self, max_attempts: int, max_input_tokens: int, max_spend: str | None, **options: Any
    ) -> None:
        """Send the cases that have no result yet, in runs/BENCHMARK_RUN_ID."""
        folder, target = RunFolder(), Target.from_options(options)
        spend = (
            None
            if max_spend is None
            else to_micros(wire.convert(max_spend, wire.Amount, "--max-spend"))
        )
        bounds = Bounds(max_attempts, max_input_tokens, spend, folder.stop_file)
        manifest, price = folder.manifest, partial(price_in_folder, folder.path, target.model)
        manifest.digest()  # Each refuses now, before anything is written, if it is unusable.
        price()
        folder.path.mkdir(parents=True, exist_ok=True)
        with open_logbook(folder.journal) as logbook:
            folder.pin(target)
            logbook.refuse_if_in_doubt(
                "Run `costledger benchmark settle skip` or `settle pay-again`."
            )
            done = logbook.done
            remaining = sum(entry.id not in done for entry in manifest.entries())
            status = partial(folder.write_status, standing=logbook, cases=len(done) + remaining)
            self.note(target.plan(min(remaining, max(max_attempts - logbook.total.attempts, 0))))
            cases = (manifest.case(entry) for entry in manifest.entries() if entry.id not in done)
            try:
                runner = Runner(logbook, target, price, bounds, partial(status, "running"))
                stopped_by = runner.run(cases, remaining)
            except BaseException:
                status("error")
                raise
            status(state := stopped_by or "finished")
        self.stdout.write(f"{state}: {len(done):,} cases done. Estimated cost: {logbook.total}.")
        if state == "stop_file":
            self.note(f"Remove {folder.stop_file} to go on.")
        if state in FATAL_ERRORS:
            sys.exit(1)

    def settle(self, choice: str, cases: list[str], **_: Any) -> None:
        """Decide on cases that were sent, but whose results are missing."""
        folder = RunFolder()
        folder.identity()
        with open_logbook(folder.journal) as logbook:
            chosen = cases or sorted(logbook.unfinished)
            logbook.settle(chosen, choice)
        self.stdout.write(f"Settled {len(chosen)} case(s).")

    def summarize(self, watch: bool, **_: Any) -> None:
        """Write report.json and costs.json, and print them. Needs no key."""
        with suppress(KeyboardInterrupt):
            self.stdout.write(RunFolder().summarize())
            while watch:
                self.stdout.flush()
                time.sleep(WATCH_SECONDS)
                self.stdout.write(f"\n{RunFolder().summarize()}")
