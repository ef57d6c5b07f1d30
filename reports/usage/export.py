"""The one path by which attempts become CSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from attempts.ledger.shapes import AttemptJson
from attempts.values.rows import AttemptRow
from reports.usage import listing
from reports.usage.listing import Cursor
from reports.usage.selection import Selection

COLUMNS = (
    *("id", "correlationId", "model", "purpose", "mode", "verification", "retry", "startedAt"),
    *("completedAt", "outcome", "error", "inputTokens", "currency", "estimatedCostMicros"),
    *("pricingRevision", "analysisKind", "ruleIds", "estimateStatus", "outputTokens"),
    *("cacheReadTokens", "cacheWriteTokens", "longCacheWriteTokens", "reasoningTokens"),
    *("servedModel", "provider", "key", "task", "role", "scanId", "operatorPaid", "houseRate"),
    *("serviceTier", "region", "units", "costSource", "lines", "gaps"),
)
_FIELDS = dict(
    zip(AttemptJson.__struct_encode_fields__, AttemptJson.__struct_fields__, strict=True)
)
_FIELDS["estimatedCostMicros"] = "cost_micros"
_values_of = attrgetter(*(_FIELDS[column] for column in COLUMNS))
# With their full-width forms, which some spreadsheets run too.
_FORMULA_STARTS = tuple("=+-@|%\uff1d\uff0b\uff0d\uff20")


def _cell(value: Any) -> Any:
    if type(value) is str:
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) in (list, dict):
        return msgspec.json.encode(value).decode() if value else None
    return value


def to_csv(rows: Sequence[AttemptRow], *, header: bool = True) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    if header:
        writer.writerow(COLUMNS)
    writer.writerows(map(_cell, _values_of(each)) for each in AttemptJson.of_each(rows))
    return text.getvalue()


def whole_csv(guild_id: str, selection: Selection) -> Iterator[str]:
    for number, piece in enumerate(listing.pieces(guild_id, selection)):
        yield to_csv(piece.rows, header=number == 0)


def csv_page(
    guild_id: str, selection: Selection, before: Cursor | None, limit: int
) -> tuple[str, Cursor | None]:
    """The text, and where the next page starts."""
    texts: list[str] = []
    for piece in listing.pieces(guild_id, selection, before, limit):
        texts.append(to_csv(piece.rows, header=not texts))
    return "".join(texts), piece.next
