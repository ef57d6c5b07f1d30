"""The one path by which attempts become CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec

from attempts.ledger.shapes import AttemptJson
from attempts.values.rows import AttemptRow
from reports.usage import listing
from reports.usage.attempt_selection import AttemptSelection, Cursor

COLUMNS = (
    *("id", "correlationId", "model", "purpose", "mode", "verification", "retry", "startedAt"),
    *("completedAt", "outcome", "error", "inputTokens", "currency", "estimatedCostMicros"),
    *("pricingRevision", "analysisKind", "ruleIds", "estimateStatus", "outputTokens"),
    *("cacheReadTokens", "cacheWriteTokens", "longCacheWriteTokens", "reasoningTokens"),
    *("servedModel", "provider", "key", "task", "role", "scanId", "operatorPaid", "houseRate"),
    *("serviceTier", "region", "units", "costSource", "lines", "gaps", "durationMs"),
)
_FIELDS = dict(
    zip(AttemptJson.__struct_encode_fields__, AttemptJson.__struct_fields__, strict=True)
)
_FIELDS["estimatedCostMicros"] = "cost_micros"
_values_of = attrgetter(*(_FIELDS[column] for column in COLUMNS))
# With their full-width forms, which some spreadsheets run too.
_FORMULA_STARTS = tuple("=+-@|%\uff1d\uff0b\uff0d\uff20")


# Labels that Excel would change: long or zero-led numbers such as Discord's ids, 1e5, and 3-4.
_MISREAD = re.compile(r"\d{12,}|0\d+|\d+[eE]\d+|\d{1,4}([-/:]\d{1,4}){1,2}")
_LABELS = ("model", "servedModel", "provider", "key", "task", "mode", "error", "region")
_LABEL_PLACES = [COLUMNS.index(label) for label in _LABELS]
# Without it, Excel reads the file in the computer's own code page.
_BYTE_ORDER_MARK = "\ufeff"


def _cell(value: Any) -> Any:
    if type(value) is str:
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) in (list, dict):
        return msgspec.json.encode(value).decode() if value else None
    return value


def _cells_for_excel(values: Sequence[Any]) -> list[Any]:
    cells = list(map(_cell, values))
    for place in _LABEL_PLACES:
        if cells[place] and _MISREAD.fullmatch(cells[place]):
            cells[place] = f"'{cells[place]}"
    return cells


def to_csv(rows: Sequence[AttemptRow], *, header: bool = True, for_excel: bool = False) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    if header:
        text.write(_BYTE_ORDER_MARK if for_excel else "")
        writer.writerow(COLUMNS)
    cells = _cells_for_excel if for_excel else partial(map, _cell)
    writer.writerows(cells(_values_of(each)) for each in AttemptJson.of_each(rows))
    return text.getvalue()


def whole_csv(
    guild_id: str, selection: AttemptSelection, *, for_excel: bool = False
) -> Iterator[str]:
    for number, piece in enumerate(listing.pieces(guild_id, selection)):
        yield to_csv(piece.rows, header=number == 0, for_excel=for_excel)


def csv_page(
    guild_id: str, selection: AttemptSelection, before: Cursor | None, limit: int
) -> tuple[str, Cursor | None]:
    """The text, and where the next page starts."""
    texts: list[str] = []
    for piece in listing.pieces(guild_id, selection, before, limit):
        texts.append(to_csv(piece.rows, header=not texts))
    return "".join(texts), piece.next
