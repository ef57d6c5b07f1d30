"""The user's own table, whose columns have the names of the rate's fields.

A row has the common prices, or one line, or both. Rows for one model and time make one rate.
"""

from collections import defaultdict
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from costledger import clock, wire
from costledger.errors import Invalid
from costledger.spreadsheets.reader import Row, Spreadsheet, plain_name
from pricing.money import MILLION
from pricing.rates.shapes import RateLine, RateTerms, ShortPrices, hours_as_typed
from pricing.sheets.offers import Offer, Sheet
from pricing.units import SYNONYMS, UNITS
from pricing.usage import service_tier_named

MAX_ROWS = 100_000
LISTED_REMARKS = 5
MAX_ROUNDING = Decimal("0.001")  # Of the price.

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
    reader = _Reader(table.decimal_mark(numbers), has_lines)
    rates: dict[tuple[str | None, ...], _Rate] = defaultdict(_Rate)
    for count, row in enumerate(table, 1):
        if count > MAX_ROWS:
            raise Invalid(f"The file has more than {MAX_ROWS:,} rows.")
        fields = reader.fields(row)
        rate = rates[fields["model"], fields.get("provider"), fields.get("effectiveAt")]
        rate.take(row, fields, reader.line(row) if has_lines else None)
    terms = [rate.terms(f"Imported from {file_name}") for rate in rates.values()]
    ignored = table.other_headings(
        (*_TEXTS, *numbers, *(("unit", *_CONDITIONS) if has_lines else ()))
    )
    remarks = [f"These columns were not read: {', '.join(ignored)}."] if ignored else []
    if totals := sorted(table.total_lines):
        remarks.append(f"Left out as a total: line {_first_few(totals)}.")
    if reader.rounded:
        remarks.append(f"Rounded to six decimals: {_first_few(reader.rounded)}.")
    offers = [Offer(each.model, terms=each) for each in terms]
    return Sheet(file_name, offers, is_public=False, remarks=remarks)


def _first_few(items: Sequence[object]) -> str:
    more = f" and {len(items) - LISTED_REMARKS:,} more" if len(items) > LISTED_REMARKS else ""
    return ", ".join(map(str, items[:LISTED_REMARKS])) + more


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


def _rounded(price: Decimal) -> Decimal | None:
    """To six decimals, or None if they are too few for it."""
    rounded = (price * MILLION).to_integral_value(ROUND_HALF_UP) / MILLION
    return rounded if abs(rounded - price) <= abs(price) * MAX_ROUNDING else None


class _Reader:
    def __init__(self, decimal_mark: str | None, has_lines: bool) -> None:
        self._mark, self._has_lines = decimal_mark, has_lines
        self.rounded: list[str] = []

    def _amount(self, row: Row, column: str, times: int = 1) -> str | None:
        """A spreadsheet's formula gives more decimals than a price can have."""
        if (number := row.number(column, self._mark)) is None:
            return None
        if (rounded := _rounded(number * times)) is None:
            raise row.fault(
                f"{column} {row.text(column)[:40]!r} is too small for six decimals. "
                "Is it the price of one token, and not of a million?"
            )
        text = f"{rounded.normalize():f}"
        if rounded != number * times:
            self.rounded.append(f"{row.text(column)} in line {row.line}")
        return text

    def fields(self, row: Row) -> dict[str, Any]:
        def short_prices(prefix: str) -> dict[str, Any]:
            return {field: self._amount(row, prefix + field) for field in _SHORT}

        effective_at, above = row.time("effectiveAt"), row.count("tier.above", self._mark)
        fields = {
            "model": row.require("model", row.text("model")),
            "provider": row.text("provider"),
            "currency": row.currency(*_AMOUNTS, *(["price"] if self._has_lines else [])),
            "effectiveAt": effective_at and clock.format_time(effective_at),
            "note": " ".join(row.text("note").split()),
            "maxOutputTokens": row.count("maxOutputTokens", self._mark),
            "tier": _given(short_prices("tier.") | {"above": above}),
        }
        return _given(short_prices("") | fields)

    def line(self, row: Row) -> RateLine | None:
        when = {name: row.text(name).lower().replace(" ", "") for name in _CONDITIONS}
        when["serviceTier"] = service_tier_named(when["serviceTier"])
        when["hours"] = hours_as_typed(when["hours"])
        counts = {name: row.count(name, self._mark) for name in ("per", "above")}
        fields = _given({"price": row.number("price", self._mark), "when": _given(when)} | counts)
        if not (fields or row.text("unit")):
            return None
        name = row.require("unit", row.text("unit"))
        if (unit := _UNIT_NAMES.get(plain_name(name))) is None:
            raise row.fault(f"unit {name[:40]!r} is not a billed unit, such as webSearches.")
        price, times = row.require("price", fields.get("price")), 1
        per = fields.get("per", UNITS[SYNONYMS.get(unit, unit)].per)
        if per < MILLION and _rounded(price) is None:  # A million times as many keep its digits.
            fields["per"], times = per * MILLION, MILLION
        fields |= {"unit": unit, "price": self._amount(row, "price", times)}
        return _checked(row, fields, RateLine)
