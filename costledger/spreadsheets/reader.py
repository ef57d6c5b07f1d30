"""The one reader of spreadsheet files. It takes them as people save them, and never guesses."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from datetime import date, datetime
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from costledger.errors import Invalid, TooLarge
from costledger.spreadsheets import cells

T = TypeVar("T")

MAX_FILE_BYTES = 30 * 2**20
MAX_TITLE_LINES = 100
MAX_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 1_000_000
SEPARATORS = ",;\t|"
_SIGNS = {"EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥"}

csv.field_size_limit(MAX_CELL_CHARACTERS)


def read_limited(file: BinaryIO | Any, limit_bytes: int = MAX_FILE_BYTES) -> bytes:
    data = file.read(limit_bytes + 1)
    if len(data) > limit_bytes:
        raise TooLarge("The file", limit_bytes)
    return data.removeprefix(codecs.BOM_UTF8)


def read_file(path: Path, limit_bytes: int = MAX_FILE_BYTES) -> bytes:
    with path.open("rb") as file:
        return read_limited(file, limit_bytes)


def plain_name(name: str) -> str:
    """`Input Tokens`, `input_tokens` and `inputTokens` are one column."""
    return re.sub(r"[\W_]+", "", name).casefold()


class Spreadsheet:
    """Finds the first row that holds all the columns of one of the `layouts`."""

    def __init__(self, data: bytes, *layouts: Collection[str]) -> None:
        self._data = data
        self._nearest_miss = list(layouts[-1])
        for separator in SEPARATORS:
            for line, row in self._read(separator, header_only=True):
                if layout := self._layout_in(row, layouts):
                    self.layout, self.headings = layout, [cell.strip() for cell in row]
                    self._separator, self._header_line = separator, line
                    self._names = [plain_name(cell) for cell in row]
                    self._positions: dict[str, int | None] = {}
                    self._day_first: dict[str, bool | None] = {}
                    return
        raise Invalid(f"No header row has the column {', '.join(self._nearest_miss)}.")

    def _layout_in(self, row: list[str], layouts: Collection[Collection[str]]) -> Collection[str]:
        names = set(map(plain_name, row))
        for layout in layouts:
            missing = [column for column in layout if plain_name(column) not in names]
            if not missing:
                return layout
            if len(layout) > len(missing) <= len(self._nearest_miss):
                self._nearest_miss = missing
        return ()

    def _read(
        self, separator: str, *, header_only: bool = False
    ) -> Iterator[tuple[int, list[str]]]:
        text = io.TextIOWrapper(io.BytesIO(self._data), encoding="utf-8-sig", newline="")
        reader = csv.reader(
            text, delimiter=separator, skipinitialspace=True, strict=not header_only
        )
        line = 1
        try:
            for row in islice(reader, MAX_TITLE_LINES if header_only else None):
                if len(row) > MAX_COLUMNS:
                    raise Invalid(f"line {line} has more than {MAX_COLUMNS:,} cells.")
                if any(cell.strip() for cell in row):
                    yield line, row
                line = reader.line_num + 1
        except UnicodeDecodeError:
            raise Invalid('The file is not UTF-8 text. Save it as "CSV UTF-8".') from None
        except csv.Error as error:
            if not header_only:
                raise Invalid(
                    f"line {line}: a quote is misplaced or never closed ({error})."
                ) from None

    def __iter__(self) -> Iterator["Row"]:
        width = max(index for index, name in enumerate(self._names) if name) + 1
        for line, row in self._read(self._separator):
            if line <= self._header_line or [cell.strip() for cell in row] == self.headings:
                continue
            if len(row) > len(self._names) and any(cell.strip() for cell in row[width:]):
                raise Invalid(f"line {line} has more cells than the header. Is a comma unquoted?")
            yield Row(self, line, row)

    def position(self, column: str) -> int | None:
        if column not in self._positions:
            if self._names.count(plain_name(column)) > 1:
                raise Invalid(f"The column {column} appears twice.")
            found = plain_name(column) in self._names
            self._positions[column] = self._names.index(plain_name(column)) if found else None
        return self._positions[column]

    def other_headings(self, known: Collection[str]) -> list[str]:
        return [h for h in self.headings if h and plain_name(h) not in set(map(plain_name, known))]

    def decimal_mark(self, columns: Collection[str]) -> str | None:
        """The mark that these columns' unambiguous numbers agree on."""
        present = [column for column in columns if self.position(column) is not None]
        texts = {row.text(column) for row in self for column in present}
        marks = {cells.decimal_mark_in(text) for text in texts if not text.isdigit()} - {None}
        if not marks and self._separator == ",":
            return cells.POINT_BY_DEFAULT
        return marks.pop() if len(marks) == 1 else None

    def day_first(self, column: str) -> bool | None:
        if column not in self._day_first:
            orders = {cells.day_first_in(row.text(column)) for row in self} - {None}
            self._day_first[column] = orders.pop() if len(orders) == 1 else None
        return self._day_first[column]


class Row:
    """An empty or absent cell reads as None. Errors name the line, the column and the value."""

    def __init__(self, table: Spreadsheet, line: int, values: list[str]) -> None:
        self._table, self.line, self._values = table, line, values

    def has(self, column: str) -> bool:
        return self._table.position(column) is not None

    def raw(self, column: str) -> str:
        position = self._table.position(column)
        return (
            self._values[position] if position is not None and position < len(self._values) else ""
        )

    def text(self, column: str) -> str:
        return self.raw(column).strip()

    def fault(self, problem: str) -> Invalid:
        return Invalid(f"line {self.line}: {problem}")

    def _parse(self, column: str, parse: Callable[[str], T]) -> T | None:
        text = self.text(column)
        try:
            return parse(text) if text else None
        except ValueError as error:
            raise self.fault(f"{column} {text[:40]!r} {error}") from None

    def require(self, column: str, value: T | None) -> T:
        if value is None or value == "":
            raise self.fault(f"{column} is empty.")
        return value

    def number(self, column: str, decimal_mark: str | None) -> Decimal | None:
        return self._parse(column, lambda text: cells.number(text, decimal_mark))

    def count(self, column: str, decimal_mark: str | None) -> int | None:
        return self._parse(column, lambda text: cells.count(text, decimal_mark))

    def currency(self, *amount_columns: str) -> str:
        """The code in the `currency` column, which no sign on an amount may contradict."""
        code = self.require("currency", self.text("currency")).upper()
        for sign in set("".join(map(self.text, amount_columns))) & {"$", *_SIGNS.values()}:
            if sign != _SIGNS.get(code, "$"):
                raise self.fault(f"an amount is in {sign}, but the currency is {code[:20]}.")
        return code

    def time(self, column: str) -> datetime | None:
        return self._parse(
            column, lambda text: cells.time(text, lambda: self._table.day_first(column))
        )

    def day(self, column: str) -> date:
        return self.require(column, self.time(column)).date()
