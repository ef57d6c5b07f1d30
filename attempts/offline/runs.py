"""A benchmark run's folder: what it was started with, its status, and its summary."""

import os
import re
from collections import Counter, defaultdict
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from attempts.offline.costs import ESTIMATE, Standing
from attempts.offline.journal import Finished, read_journal
from attempts.offline.manifest import PROXY, QUESTION, Manifest
from attempts.offline.prices import price_in_folder
from attempts.offline.target import Target
from costledger import clock, wire
from costledger.cli.terminal import table
from costledger.errors import Invalid
from costledger.files import write_json
from pricing.money import readable

THRESHOLD = 0.5


def benchmark_root() -> Path:
    return Path(os.environ.get("BENCHMARK_ROOT") or "benchmark")


def _versions() -> dict[str, str]:
    required = [line for line in metadata.requires("costledger") or () if ";" not in line]
    names = ["costledger", *(re.split(r"[^\w.-]", line)[0] for line in required)]
    return {name: metadata.version(name) for name in names}


class RunFolder:
    def __init__(self) -> None:
        run_id = wire.convert(
            os.environ.get("BENCHMARK_RUN_ID") or "default", wire.Name, "BENCHMARK_RUN_ID"
        )
        self.manifest = Manifest(benchmark_root())
        self.path = self.manifest.root / "runs" / run_id
        self.journal, self.stop_file = self.path / "journal.jsonl", self.path / "STOP"
        self._identity = self.path / "run.json"

    def pin(self, target: Target) -> None:
        """Record what the run is made with, or refuse to resume with anything else."""
        now = {
            "manifest": self.manifest.digest(),
            "model": target.model,
            "provider": target.base_url or "sandbox",
        }
        now |= {f"version of {name}": version for name, version in _versions().items()}
        if not self.journal.stat().st_size:
            write_json(self._identity, now)
        then = self.identity()
        # A dependency that only one of the two has cannot be restored to its other version.
        if changed := sorted(name for name in now.keys() & then if now[name] != then[name]):
            raise Invalid(
                f"Since this run began, these have changed: {', '.join(changed)}. Restore them "
                f"(see {self._identity}), or set a new BENCHMARK_RUN_ID."
            )

    def identity(self) -> dict[str, str]:
        if not self._identity.exists():
            raise Invalid(f"There is no run in {self.path}.")
        return wire.decode(self._identity.read_bytes(), dict[str, str])

    def write_status(self, state: str, standing: Standing, cases: int) -> None:
        status = {
            "state": state,
            "at": clock.format_time(clock.now()),
            "cases": cases,
            "done": len(standing.done),
        }
        write_json(self.path / "status.json", status | standing.total.as_json())

    def summarize(self) -> str:
        """Write `report.json` and `costs.json`, and return them as a table."""
        model = self.identity()["model"]
        standing = Standing(price_in_folder(self.path, model))
        tallies: dict[str, Counter[str]] = defaultdict(Counter)
        for record in read_journal(self.journal):
            standing.take(record)
            if isinstance(record, Finished):
                for name in (record.modality, "total"):
                    tallies[name][_verdict(record)] += 1
        spending = {**dict(sorted(standing.by_modality.items())), "total": standing.total}
        scores = {name: _scores(tallies[name]) for name in spending}
        credits = msgspec.json.decode((self.manifest.root / "sources.json").read_bytes())["credits"]
        about = {"model": model, "threshold": THRESHOLD, "labels": PROXY, "credits": credits}
        write_json(
            self.path / "report.json", about | {"skipped": standing.skipped, "scores": scores}
        )
        write_json(self.path / "costs.json", standing.costs())

        rows = [
            [
                name,
                *(
                    f"{number:,}"
                    for number in (spent.cases, scores[name]["failed"], spent.attempts)
                ),
                *(_percent(scores[name][measure]) for measure in ("precision", "recall")),
                str(spent),
                " + ".join(
                    readable(spent.per_thousand_cases(n) or 0)
                    for n in spent.micros.values()
                    if spent.cases
                )
                or "unknown",
            ]
            for name, spent in spending.items()
        ]
        headings = [
            "Modality",
            "Cases",
            "Failed",
            "Attempts",
            "Precision",
            "Recall",
            "Cost",
            "Per 1,000 cases",
        ]
        later = [
            f"Retrospective estimate for attempts recorded with no price: {readable(micros)} {currency}"
            for currency, micros in standing.total.retrospective.items()
        ]
        return "\n".join([table(headings, rows), *later, "", ESTIMATE, PROXY])


def _verdict(case: Finished) -> str:
    if case.error:
        return "failed"
    flagged = case.comparisons[0].answers[QUESTION]["noul"] >= THRESHOLD
    return f"{str(flagged == case.label).lower()}{'Positives' if flagged else 'Negatives'}"


def _scores(tally: Counter[str]) -> dict[str, Any]:
    names = ("truePositives", "falsePositives", "trueNegatives", "falseNegatives", "failed")
    hits = tally["truePositives"]
    flagged, labelled = hits + tally["falsePositives"], hits + tally["falseNegatives"]
    return {name: tally[name] for name in names} | {
        "precision": hits / flagged if flagged else None,
        "recall": hits / labelled if labelled else None,
    }


def _percent(share: float | None) -> str:
    return "unknown" if share is None else f"{share:.1%}"
