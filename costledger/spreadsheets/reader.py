"""The one reader of spreadsheet files. It takes them as people save them, and never guesses."""

import codecs
import re
from collections.abc import Callable, Collection, Iterator
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

from costledger.errors import Invalid, TooLarge
from costledger.spreadsheets import cells
from costledger.spreadsheets.answers import Ambiguous, Question, current_answers
from costledger.spreadsheets.grids import Delimited, Grid, Worksheet, grids_in

T = TypeVar("T")

MAX_FILE_BYTES = 30 * 2**20
_SIGNS = {"EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥"}
_TOTAL = re.compile(
    r"(?<!\S)(grand total|(sub-?)?totals?|totale|totaal|sum|summe|gesamt(ergebnis|summe)?)(:|(?!\S))",
    re.IGNORECASE,
)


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


class _Header(NamedTuple):
    grid: Grid
    line: int
    row: list[str]
    layout: Collection[str]


class Spreadsheet:
    """Finds the first row that holds all the columns of one of the `layouts`."""

    def __init__(self, data: bytes, *layouts: Collection[str]) -> None:
        self._answers, self._nearest_miss = current_answers(), list(layouts[-1])
        headers = [found for grid in grids_in(data) if (found := self._header_in(grid, layouts))]
        if not headers:
            raise Invalid(f"No header row has the column {', '.join(self._nearest_miss)}.")
        self._grid, self._header_line, row, self.layout = self._one_of(headers)
        self.headings = [cell.strip() for cell in row]
        self.total_lines: set[int] = set()  # Those passed over so far.
        self._names = [plain_name(cell) for cell in row]
        self._positions: dict[str, int | None] = {}
        self._day_first: dict[str, bool | None] = {}

    def _header_in(self, grid: Grid, layouts: Collection[Collection[str]]) -> _Header | None:
        for line, row in grid.lines(top_only=True):
            if layout := self._layout_in(row, layouts):
                return _Header(grid, line, row, layout)
        return None

    def _one_of(self, headers: list[_Header]) -> _Header:
        sheets = {each.grid.name: each for each in headers if isinstance(each.grid, Worksheet)}
        if self._answers.sheet in sheets:
            return sheets[self._answers.sheet]
        if len(sheets) > 1:
            raise Ambiguous(
                f"{len(sheets)} sheets hold such a table. Keep one in the workbook.",
                Question("sheet", "Which sheet is meant?", {name: name for name in sheets}),
            )
        return headers[0]

    def _layout_in(self, row: list[str], layouts: Collection[Collection[str]]) -> Collection[str]:
        names = set(map(plain_name, row))
        for layout in layouts:
            missing = [column for column in layout if plain_name(column) not in names]
            if not missing:
                return layout
            if len(layout) > len(missing) <= len(self._nearest_miss):
                self._nearest_miss = missing
        return ()

    def __iter__(self) -> Iterator["Row"]:
        width = max(index for index, name in enumerate(self._names) if name) + 1
        # A workbook's cells cannot slip into the next column, so a note beside its table is harmless.
        most_cells = len(self._names) if isinstance(self._grid, Delimited) else None
        for line, values in self._grid.lines():
            stripped = [cell.strip() for cell in values]
            if line <= self._header_line or stripped == self.headings:
                continue
            if most_cells and len(values) > most_cells and any(stripped[width:]):
                raise Invalid(f"line {line} has more cells than the header. Is a comma unquoted?")
            row = Row(self, line, values)
            if self._is_total(row, stripped):
                self.total_lines.add(line)
            elif any(stripped[:width]):
                yield row

    def _is_total(self, row: "Row", stripped: list[str]) -> bool:
        """A label such as "Total", then only figures and currencies. A model may have such a name."""
        label = next(filter(None, stripped))
        if not _TOTAL.search(label):
            return False
        rest = filter(None, stripped[stripped.index(label) + 1 :])
        if not all(cells.is_number(c) or re.fullmatch(r"[A-Z]{3}|[-\u2013]", c) for c in rest):
            return False
        is_heading = _TOTAL.fullmatch(label) and label[0].isupper()
        return bool(is_heading) or not all(map(row.text, self.layout))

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
        if self._answers.decimal_mark:
            return "." if self._answers.decimal_mark == "point" else ","
        present = [column for column in columns if self.position(column) is not None]
        every = (row.raw(column) for row in self for column in present)
        typed = {text.strip() for text in every if not isinstance(text, cells.StoredNumber)}
        marks = {cells.decimal_mark_in(text) for text in typed if not text.isdigit()} - {None}
        if not marks and isinstance(self._grid, Delimited) and self._grid.separator == ",":
            return cells.POINT_BY_DEFAULT
        return marks.pop() if len(marks) == 1 else None

    def day_first(self, column: str) -> bool | None:
        if self._answers.date_order:
            return self._answers.date_order == "day-first"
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
        raw = self.raw(column)
        text = raw if isinstance(raw, cells.StoredNumber) else raw.strip()
        try:
            return parse(text) if text else None
        except ValueError as error:
            fault = self.fault(f"{column} {text[:40]!r} {error}")
            if isinstance(error, cells.Unclear):
                raise Ambiguous(fault.detail, error.question) from None
            raise fault from None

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
