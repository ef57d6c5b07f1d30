"""A CSV of labelled text. By default, the layout of Jigsaw's toxic comments."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attempts.offline.manifest import AttemptRow, seeded_sample
from costledger.spreadsheets.reader import Row, Spreadsheet, read_file

MAX_FILE_BYTES = 2**30
JIGSAW_LABELS = ("toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate")
JIGSAW_CREDIT = (
    "Text in the layout of the Toxic Comment Classification Challenge, whose Wikipedia comments "
    "were labelled by raters for Jigsaw and Conversation AI."
)
# Jigsaw marks rows that were never scored with -1.
_LABELS = {0: False, 1: True, -1: None, "false": False, "true": True, "no": False, "yes": True}


def _label(row: Row, column: str) -> bool | None:
    text = row.text(column).lower()
    value = text if text.isalpha() else row.number(column, None)
    if value not in _LABELS:
        raise row.fault(f"{column} {text[:40]!r} is neither 0 nor 1.")
    return _LABELS[value]


def read(
    path: Path, id_column: str, text_column: str, labels: Sequence[str], count: int, seed: int
) -> list[AttemptRow]:
    """A case is positive if any of its labels is."""
    table = Spreadsheet(read_file(path, MAX_FILE_BYTES), (id_column, text_column, *labels))

    def entries() -> Iterator[tuple[bytes, AttemptRow]]:
        for row in table:
            flags = [_label(row, column) for column in labels]
            text = row.text(text_column).replace("\r\n", "\n")
            if text and None not in flags:
                case_id = f"text:{row.require(id_column, row.text(id_column))}"
                yield " ".join(text.split()).encode(), AttemptRow(case_id, "text", any(flags), text)

    return seeded_sample(entries(), count, seed)
