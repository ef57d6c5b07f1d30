"""The user's own CSV, whose columns have the names of the rate's fields."""

from typing import Any

from costledger import clock, wire
from costledger.errors import Invalid
from costledger.spreadsheets.reader import Row, Spreadsheet
from pricing.rates.shapes import PriceList, RateTerms
from pricing.sheets.offers import Offer, Sheet

MAX_ROWS = 5000

_PRICES = PriceList.__struct_encode_fields__
_NUMBERS = (*_PRICES, *(f"tier.{field}" for field in _PRICES), "tier.above")
_COLUMNS = ("model", "provider", "currency", "effectiveAt", "note", "revision", *_NUMBERS)


def read(data: bytes, file_name: str) -> Sheet:
    table = Spreadsheet(data, ("model", "currency", "perMillion"))
    mark = table.decimal_mark(_NUMBERS)
    offers: list[Offer] = []
    for row in table:
        if len(offers) == MAX_ROWS:
            raise Invalid(f"The file has more than {MAX_ROWS:,} rates.")
        terms = _terms(row, mark, f"Imported from {file_name[:200]}")
        offers.append(Offer(terms.model, terms=terms))
    ignored = table.other_headings(_COLUMNS)
    remarks = [f"These columns were not read: {', '.join(ignored)}."] if ignored else []
    return Sheet(offers, is_public=False, remarks=remarks)


def _terms(row: Row, mark: str | None, source: str) -> RateTerms:
    def prices(prefix: str) -> dict[str, Any]:
        numbers = {field: row.number(prefix + field, mark) for field in _PRICES}
        return {field: f"{n.normalize():f}" for field, n in numbers.items() if n is not None}

    effective_at, tier = row.time("effectiveAt"), prices("tier.")
    if (above := row.count("tier.above", mark)) is not None:
        tier["above"] = above
    fields = prices("") | {
        "model": row.require("model", row.text("model")),
        "provider": row.text("provider") or None,
        "currency": row.currency(*_NUMBERS),
        "effectiveAt": effective_at and clock.format_time(effective_at),
        "note": " ".join(row.text("note").split()) or source,
        "tier": tier or None,
    }
    row.require("perMillion", fields.get("perMillion"))
    try:
        return wire.convert(fields, RateTerms)
    except Invalid as refusal:
        raise row.fault(refusal.detail) from None
