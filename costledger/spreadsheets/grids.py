"""From a file's bytes to rows of cells, whether it is delimited text or a workbook."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, time
from itertools import islice, takewhile

from costledger.errors import Invalid, Refusal, TooLarge
from costledger.spreadsheets.cells import StoredNumber

MAX_TITLE_LINES = 100
MAX_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_UNPACKED_BYTES = 50 * 2**20
MAX_WORKBOOK_CELLS = 2_000_000
SEPARATORS = ",;\t|"
_ZIP = b"PK\x03\x04"
_NEITHER = 'The file is neither text nor an .xlsx workbook. Save it as one, or as "CSV UTF-8".'

Line = tuple[int, list[str]]  # Its number and its cells, which are not all empty.

csv.field_size_limit(MAX_CELL_CHARACTERS)


def as_utf8(data: bytes) -> bytes:
    """Text that was saved as UTF-8, UTF-16 or Windows-1252. A workbook stays as it is."""
    if data.isascii() or data.startswith(_ZIP):
        return data
    from ftfy import guess_bytes  # Keeps an idle server small.

    try:
        return guess_bytes(data)[0].removeprefix("\N{BYTE ORDER MARK}").encode()
    except UnicodeError:
        raise Invalid(_NEITHER) from None


@dataclass
class Delimited:
    utf8: bytes
    separator: str

    def lines(self, *, top_only: bool = False) -> Iterator[Line]:
        text = io.TextIOWrapper(io.BytesIO(self.utf8), encoding="utf-8", newline="")
        reader = csv.reader(
            text, delimiter=self.separator, skipinitialspace=True, strict=not top_only
        )
        line = 1
        try:
            for row in islice(reader, MAX_TITLE_LINES if top_only else None):
                if len(row) > MAX_COLUMNS:
                    raise Invalid(f"line {line} has more than {MAX_COLUMNS:,} cells.")
                if any(cell.strip() for cell in row):
                    yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            if not top_only:
                raise Invalid(
                    f"line {line}: a quote is misplaced or never closed ({error})."
                ) from None


@dataclass
class Worksheet:
    name: str
    filled: list[Line]

    def lines(self, *, top_only: bool = False) -> Iterator[Line]:
        return takewhile(lambda line: not top_only or line[0] <= MAX_TITLE_LINES, self.filled)


Grid = Delimited | Worksheet


def grids_in(data: bytes) -> list[Grid]:
    """Where the table may be: in any visible sheet, or in the text under any separator."""
    if data.startswith(_ZIP):
        return [*_worksheets(data)]
    utf8 = as_utf8(data)
    if b"\0" in utf8[:32]:
        raise Invalid(_NEITHER)
    return [Delimited(utf8, separator) for separator in SEPARATORS]


def _worksheets(data: bytes) -> list[Worksheet]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise TooLarge("The workbook, once unpacked,", MAX_UNPACKED_BYTES)
        with warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
            return list(_read_workbook(data))
    except Refusal:
        raise
    except Exception:  # A damaged workbook fails in the ZIP, XML or date code, each in its own way.
        raise Invalid(_NEITHER) from None


def _read_workbook(data: bytes) -> Iterator[Worksheet]:
    from openpyxl import load_workbook  # Keeps an idle server small.

    room = MAX_WORKBOOK_CELLS
    for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # Many programs state them wrongly.
        filled = []
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if (room := room - (len(values) or 1)) < 0:
                raise Invalid(f"The workbook has more than {MAX_WORKBOOK_CELLS:,} cells.")
            row = [_text_of(value) for value in values]
            if any(cell.strip() for cell in row):
                filled.append((line, row))
        yield Worksheet(sheet.title, filled)


def _text_of(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return StoredNumber(f"{value:.15g}")  # Excel's own precision: the rest is noise.
        case date() | time():
            return value.isoformat()
    return str(value)
