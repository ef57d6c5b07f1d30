"""A FOCUS file, the FinOps Foundation's layout in which the clouds export their bills."""

import re
from collections.abc import Collection
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from costledger.errors import Invalid
from costledger.spreadsheets.reader import Row
from reports.reconciliation.bills import Bill
from reports.reconciliation.cloud_names import Models
from reports.reconciliation.names import OTHER_KINDS, tool_kind, tool_name
from reports.reconciliation.vendors import vendors_in

LAYOUT = ("ChargePeriodStart", "BilledCost", "BillingCurrency")
NUMBERS = ("BilledCost", "ConsumedQuantity", "PricingQuantity")
MAX_DESCRIPTIONS = 5000
LONGEST_PERIOD = timedelta(hours=25)  # A local day, when the clocks go back.

# FOCUS has no column for a model or a kind of token, so each cloud says them where it likes.
_DESCRIBING = (
    *("x_Model", "x_SkuMeterName", "x_UsageType", "ChargeDescription", "SkuMeter", "SkuId"),
    "ServiceName",
)
_SELLERS = ("HostProviderName", "ProviderName", "ServiceProviderName", "InvoiceIssuerName")
_IDENTIFYING = ("SubAccountId", "ResourceId", "RegionId", "SkuPriceId", "Tags", "ChargeClass")
_MODEL_SERVICE = re.compile(r"machine learning|bedrock|openai|foundry|vertex|gemini|claude", re.I)
# The first that fits decides.
_KINDS = {
    "": r"storage|provisioned|training|tuning",
    "long_cache_write": r"(write|\bwr\b).*\b(1|12) ?h",
    "cache_write": r"cach.*(write|creation)|\bcd wr\b",
    "cache_read": r"cach|\b(cd|cchd|ccchd)\b",
    "output": r"output|response|completion|\b(outp|outpt|out|opt)\b",
    "input": r"input|prompt|embed|\b(inp|inpt)\b",
}
# A word of a quantity's unit: its kind, and how many of that kind it is.
_MEASURES = {
    "character": ("input_characters", 1),
    "second": ("audio_seconds", 1),
    "minute": ("audio_seconds", 60),
    "image": ("images", 1),
    "page": ("input_document_pages", 1),
}
_SCALE = re.compile(r"(\d[\d,]{0,14})? ?(k\b|m\b|thousand|million)?")
_SCALES = {"k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6}


class _Charge(NamedTuple):
    model: str
    kind: str
    is_video: bool


def _text(row: Row, column: str) -> str:
    text = row.text(column)[:200]
    return "" if text.upper() == "NULL" else text


def _number(row: Row, column: str, mark: str | None) -> Decimal | None:
    return row.number(column, mark) if _text(row, column) else None


class Reader:
    def __init__(self, known_models: Collection[str]) -> None:
        self._models = Models(known_models)
        self._charges: dict[tuple[str, ...], _Charge] = {}

    def add(self, bill: Bill, row: Row, mark: str | None) -> None:
        start = row.require("ChargePeriodStart", row.time("ChargePeriodStart"))
        day, currency = start.date(), row.text("BillingCurrency")
        amount = row.require("BilledCost", _number(row, "BilledCost", mark))
        if what := _why_left_out(row):
            bill.leave_out(day, what, amount, currency)
            bill.days.add(day)
            return
        if (
            _text(row, "ChargePeriodEnd")
            and (row.time("ChargePeriodEnd") or start) - start > LONGEST_PERIOD
        ):
            raise Invalid("this charge covers more than a day. Export the bill by day or by hour.")
        texts = tuple(_text(row, column) for column in _DESCRIBING)
        charge = self._charge(texts)
        sellers = (vendors_in(_text(row, column)) for column in (*_SELLERS, "ServiceName"))
        bill.vendors |= next(filter(None, sellers), frozenset())
        bill.describes_models, bill.time_of_day = True, f"{start:%H:%M}"
        bill.charge_id = str(hash((texts, amount, *map(row.text, _IDENTIFYING))))
        kind, quantity = _quantity(row, charge, mark)
        bill.add_amount(day, charge.model, amount, currency, kind)
        if quantity is not None:
            bill.add_quantity(day, charge.model, kind, quantity)
        elif amount:
            bill.cell(day, charge.model).is_uncounted = True

    def _charge(self, texts: tuple[str, ...]) -> _Charge:
        if texts not in self._charges:
            if len(self._charges) >= MAX_DESCRIPTIONS:
                raise Invalid(f"the bill describes more than {MAX_DESCRIPTIONS:,} kinds of charge.")
            self._charges[texts] = self._read_charge(texts)
        return self._charges[texts]

    def _read_charge(self, texts: tuple[str, ...]) -> _Charge:
        named, *described, service = texts
        words = re.sub(r"(?<=[a-z])(?=[A-Z\d])|[\W_]+", " ", " ".join(described)).lower()
        if tool := tool_kind(words):
            return _Charge(tool_name(tool), tool, False)
        kind = next((kind for kind, pattern in _KINDS.items() if re.search(pattern, words)), "")
        known = next(filter(None, map(self._models.described_by, texts)), None)
        # AWS sells each of another maker's models as a service: "X (Amazon Bedrock Edition)".
        own_service = service.partition(" (")[0] if service.endswith("Edition)") else ""
        unknown = named or own_service or next(filter(None, described), "")
        return _Charge(
            known or " ".join(unknown.split()), kind, bool(re.search("video|veo|sora", words))
        )


def _why_left_out(row: Row) -> str:
    category = _text(row, "ServiceCategory")
    if category and not _MODEL_SERVICE.search(f"{category} {_text(row, 'ServiceName')}"):
        return "other services"
    is_usage = _text(row, "ChargeCategory").lower() in ("", "usage")
    return "" if is_usage else "tax, credits, purchases and adjustments"


def _quantity(row: Row, charge: _Charge, mark: str | None) -> tuple[str, Decimal | None]:
    """Its kind too. Bare "Units" may be one token, a thousand or a million, so they say nothing."""
    for pair in ("Consumed", "Pricing"):
        number, unit = _number(row, f"{pair}Quantity", mark), _text(row, f"{pair}Unit").lower()
        digits, word = _SCALE.match(unit).groups("")  # type: ignore[union-attr]
        scale = int(digits.replace(",", "") or 1) * _SCALES.get(word, 1)
        if number is None:
            continue
        if "token" not in unit and (name := next((n for n in _MEASURES if n in unit), None)):
            kind, size = _MEASURES[name]
            if kind == "audio_seconds" and charge.is_video:
                kind = "video_seconds"
            elif kind == "input_characters" and charge.kind == "output":
                kind = "output_characters"
            return kind, number * scale * size
        says_how_many = scale > 1 or re.search("token|count", unit) or charge.kind in OTHER_KINDS
        if charge.kind and says_how_many:
            return charge.kind, number * scale
    return charge.kind, None
