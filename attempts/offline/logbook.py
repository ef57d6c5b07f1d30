"""An open journal, with where its run stands."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from attempts.offline import journal
from attempts.offline.costs import Standing
from attempts.offline.journal import JournalFile, Record, Settled
from costledger.errors import Invalid

LISTED_CASES = 10


class Logbook(Standing):
    def __init__(self, file: JournalFile) -> None:
        super().__init__()
        self._file = file
        for record in journal.read_journal(file.path):
            self.take(record)

    def write(self, record: Record) -> None:
        self._file.append(record)
        self.take(record)

    def refuse_if_in_doubt(self, remedy: str) -> None:
        if cases := sorted(self.unfinished):
            listed = ", ".join(cases[:LISTED_CASES]) + (", …" if len(cases) > LISTED_CASES else "")
            raise Invalid(
                "These cases were sent and may be billed, but their results are missing: "
                f"{listed}. {remedy}"
            )

    def settle(self, cases: Iterable[str], choice: Any) -> None:
        for case in list(cases):
            if case not in self.unfinished:
                raise Invalid(f"The case {case} is not waiting to be settled.")
            self.write(Settled(case, choice))


@contextmanager
def open_logbook(path: Path) -> Iterator[Logbook]:
    with journal.writing(path) as file:
        yield Logbook(file)
