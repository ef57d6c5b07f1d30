"""The user's own CSV, whose columns have the names of the rate's fields.

A row has the common prices, or one line, or both. Rows for one model and time make one rate.
"""

from collections import defaultdict
from typing import Any

from costledger import clock, wire
from costledger.errors import Invalid
from costledger.spreadsheets.reader import Row, Spreadsheet, plain_name
from pricing.rates.shapes import RateLine, RateTerms, ShortPrices, hours_as_typed
from pricing.sheets.offers import Offer, Sheet
from pricing.units import SYNONYMS, UNITS
from pricing.usage import service_tier_named

MAX_ROWS = 100_000

_SHORT = ShortPrices.__struct_encode_fields__
_AMOUNTS = (*_SHORT, *(f"tier.{field}" for field in _SHORT))
_NUMBERS = (*_AMOUNTS, "tier.above", "maxOutputTokens")
_LINE_NUMBERS = ("price", "per", "above")
_CONDITIONS = ("serviceTier", "region", "hours")
_TEXTS = ("model", "provider", "currency", "effectiveAt", "note", "revision")
_UNIT_NAMES = {plain_name(unit.label): name for name, unit in UNITS.items()} | {
    plain_name(name): name for name in (*UNITS, *SYNONYMS)
}


def read(data: bytes, file_name: str) -> Sheet:
    layouts = ("model", "currency", "unit", "price"), ("model", "currency", "perMillion")
    table = Spreadsheet(data, *layouts)
    # In a file with no lines, a column such as "region" is the user's own.
    has_lines = "unit" in table.layout
    numbers = (*_NUMBERS, *_LINE_NUMBERS) if has_lines else _NUMBERS
    mark = table.decimal_mark(numbers)
    rates: dict[tuple[str | None, ...], _Rate] = defaultdict(_Rate)
    for count, row in enumerate(table, 1):
        if count > MAX_ROWS:
            raise Invalid(f"The file has more than {MAX_ROWS:,} rows.")
        fields = _fields(row, mark, has_lines)
        rate = rates[fields["model"], fields.get("provider"), fields.get("effectiveAt")]
        rate.take(row, fields, _line(row, mark) if has_lines else None)
    terms = [rate.terms(f"Imported from {file_name[:200]}") for rate in rates.values()]
    ignored = table.other_headings(
        (*_TEXTS, *numbers, *(("unit", *_CONDITIONS) if has_lines else ()))
    )
    remarks = [f"These columns were not read: {', '.join(ignored)}."] if ignored else []
    return Sheet([Offer(t.model, terms=t) for t in terms], is_public=False, remarks=remarks)


class _Rate:
    def __init__(self) -> None:
        self._fields: dict[str, Any] = {}
        self._lines: list[RateLine] = []

    def take(self, row: Row, fields: dict[str, Any], line: RateLine | None) -> None:
        if line is None:
            row.require("perMillion" if row.has("perMillion") else "unit", fields.get("perMillion"))
        for name, value in fields.items():
            if self._fields.setdefault(name, value) != value and name != "note":
                problem = "is given two different prices for the same time"
                raise row.fault(f"{fields['model']} {problem}: {name} differs.")
        self._lines += [line] if line else []
        self._last_row = row

    def terms(self, default_note: str) -> RateTerms:
        fields = {"note": default_note, "lines": self._lines} | self._fields
        return _checked(self._last_row, fields, RateTerms)


def _checked(row: Row, fields: dict[str, Any], shape: type) -> Any:
    try:
        return wire.convert(fields, shape)
    except Invalid as refusal:
        raise row.fault(refusal.detail) from None


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, "", {})}


def _amount(row: Row, column: str, mark: str | None) -> str | None:
    number = row.number(column, mark)
    return None if number is None else f"{number.normalize():f}"


def _fields(row: Row, mark: str | None, has_lines: bool) -> dict[str, Any]:
    def short_prices(prefix: str) -> dict[str, Any]:
        return {field: _amount(row, prefix + field, mark) for field in _SHORT}

    effective_at = row.time("effectiveAt")
    fields = {
        "model": row.require("model", row.text("model")),
        "provider": row.text("provider"),
        "currency": row.currency(*_AMOUNTS, *(["price"] if has_lines else [])),
        "effectiveAt": effective_at and clock.format_time(effective_at),
        "note": " ".join(row.text("note").split()),
        "maxOutputTokens": row.count("maxOutputTokens", mark),
        "tier": _given(short_prices("tier.") | {"above": row.count("tier.above", mark)}),
    }
    return _given(short_prices("") | fields)


def _line(row: Row, mark: str | None) -> RateLine | None:
    when = {name: row.text(name).lower().replace(" ", "") for name in _CONDITIONS}
    when["serviceTier"] = service_tier_named(when["serviceTier"])
    when["hours"] = hours_as_typed(when["hours"])
    counts = {name: row.count(name, mark) for name in ("per", "above")}
    fields = _given({"price": _amount(row, "price", mark), "when": _given(when)} | counts)
    if not (fields or row.text("unit")):
        return None
    name = row.require("unit", row.text("unit"))
    if plain_name(name) not in _UNIT_NAMES:
        raise row.fault(f"unit {name[:40]!r} is not a billed unit, such as webSearches.")
    row.require("price", fields.get("price"))
    return _checked(row, fields | {"unit": _UNIT_NAMES[plain_name(name)]}, RateLine)
