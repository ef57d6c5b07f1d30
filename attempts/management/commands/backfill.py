import io
import json
from argparse import ArgumentParser
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from attempts.hosting.settling import Settle
from attempts.intake.backfill import Backfill, PastAttempt, PastRequest
from attempts.ledger.steps import Record
from costledger import wire
from costledger.cli import commands
from costledger.errors import Invalid, Refusal
from guilds.directory import get_guild

BATCH_LINES = 2000
MAX_LINE_BYTES = 64 * 1024
SHOWN_ERRORS = 20


class Line(wire.Body):
    attempt: PastAttempt | None = None
    request: PastRequest | None = None

    def item(self) -> PastAttempt | PastRequest:
        item = self.attempt or self.request
        if item is None or (self.attempt and self.request):
            raise Invalid("A line holds either an attempt or a request.")
        return item


class Command(commands.Command):
    help = "Record past calls and requests from a JSON Lines file. Good lines are kept; repeating is safe."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("guild")
        parser.add_argument("file", type=Path)

    def run(self, guild: str, file: Path, **_: Any) -> None:
        self._backfill = Backfill(get_guild(guild).id)
        self._recorded = self._refused = 0
        self._errors: list[tuple[int, str]] = []
        steps: dict[int, Record | Settle] = {}
        for number, text in _lines(file):
            try:
                if len(text) >= MAX_LINE_BYTES:
                    raise Invalid("It is 64 KiB or more. Put one JSON object on each line.")
                steps[number] = self._backfill.step(wire.decode(text, Line).item())
            except Invalid as refusal:
                self._refuse(number, refusal)
            if len(steps) == BATCH_LINES:
                self._commit(steps)
        self._commit(steps)
        self.stdout.write(f"{self._recorded:,} lines recorded, {self._refused:,} refused")
        if self._errors:
            raise Invalid("\n".join(f"line {n}: {detail}" for n, detail in sorted(self._errors)))

    def _commit(self, steps: dict[int, Record | Settle]) -> None:
        for number, result in zip(steps, self._backfill.commit(list(steps.values())), strict=True):
            if result:
                self._refuse(number, result)
            else:
                self._recorded += 1
        steps.clear()

    def _refuse(self, number: int, refusal: Refusal) -> None:
        self._refused += 1
        if len(self._errors) < SHOWN_ERRORS:
            self._errors.append((number, refusal.detail))


def _lines(file: Path) -> Iterator[tuple[int, bytes]]:
    """As UTF-8, though PowerShell writes UTF-16. Bytes that are neither spoil their line alone."""
    size = file.stat().st_size
    with file.open("rb") as raw, tqdm(total=size, unit="B", unit_scale=True, disable=None) as bar:
        encoding = json.detect_encoding(raw.peek(4)[:4])
        errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
        lines = io.TextIOWrapper(raw, encoding, errors, newline="\n")
        for number, line in enumerate(iter(partial(lines.readline, MAX_LINE_BYTES), ""), 1):
            bar.update(len(rest := line))
            while len(rest) == MAX_LINE_BYTES and not rest.endswith("\n"):
                bar.update(len(rest := lines.readline(MAX_LINE_BYTES)))
            if (text := line.removeprefix("\N{BYTE ORDER MARK}")).strip():
                yield number, text.encode(errors="surrogateescape")
