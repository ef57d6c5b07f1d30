"""The CSV exports of OpenAI, Anthropic and the clouds, and the plain layout for everyone else."""

from collections.abc import Callable, Collection
from datetime import UTC, date, datetime
from decimal import Decimal

from costledger.errors import Invalid
from costledger.spreadsheets.reader import Row, Spreadsheet
from reports.reconciliation import focus, openai_items
from reports.reconciliation.bills import Bill
from reports.reconciliation.names import (
    OTHER_KINDS,
    PART_KINDS,
    TOKEN_KINDS,
    anthropic_item,
    kinds_within,
)

_ANTHROPIC_COUNTS = {
    "input": "usage_input_tokens_no_cache",
    "cache_read": "usage_input_tokens_cache_read",
    "cache_write": "usage_input_tokens_cache_write_5m",
    "long_cache_write": "usage_input_tokens_cache_write_1h",
    "output": "usage_output_tokens",
}
_PLAIN_KINDS = (*PART_KINDS, *reversed(TOKEN_KINDS))
# A column of requests counts calls, whether or not each has a fee.
_PLAIN_OTHERS = {kind: kinds_within(kind) for kind in OTHER_KINDS if kind != "requests"}
_PLAIN_COLUMNS = [column for kind, parts in _PLAIN_OTHERS.items() for column in (kind, *parts)]
_NUMBERS = (
    *("amount_value", "cost_usd", "amount"),
    *openai_items.COUNTS,
    *focus.NUMBERS,
    *_ANTHROPIC_COUNTS.values(),
    *_PLAIN_COLUMNS,
)


def _openai_day(row: Row) -> date:
    seconds = row.require("start_time", row.count("start_time", "."))
    if not 10**9 < seconds < 2**33:
        raise row.fault("start_time is not a time in Unix seconds.")
    return datetime.fromtimestamp(seconds, UTC).date()


def _openai_costs(bill: Bill, row: Row, mark: str | None) -> None:
    model, kind = openai_items.split_line_item(row.text("line_item"))
    amount = row.number("amount_value", mark)
    bill.add_amount(_openai_day(row), model, amount, row.text("amount_currency"), kind)


def _openai_usage(bill: Bill, row: Row, mark: str | None) -> None:
    counts = {name: row.count(name, mark) or 0 for name in openai_items.COUNTS if row.has(name)}
    openai_items.add_usage(bill, _openai_day(row), row.text("model"), row.text("object"), counts)


def _anthropic_costs(bill: Bill, row: Row, mark: str | None) -> None:
    name, kind = anthropic_item(row.text("model"), row.text("cost_type"), row.text("token_type"))
    day, amount = row.day("usage_date_utc"), row.number("cost_usd", mark)
    bill.add_amount(day, name, amount, "USD", kind, rounded_to_cents=True)


def _anthropic_usage(bill: Bill, row: Row, mark: str | None) -> None:
    counts = {kind: row.count(column, mark) for kind, column in _ANTHROPIC_COUNTS.items()}
    bill.add_counts(row.day("usage_date_utc"), row.text("model_version"), **counts)
    if row.has("web_search_count"):
        bill.add_tool_calls(
            row.day("usage_date_utc"), "web_searches", row.count("web_search_count", mark)
        )


def _quantity(row: Row, column: str, mark: str | None, fractional: bool) -> Decimal:
    quantity = (row.number if fractional else row.count)(column, mark) or 0
    if quantity < 0:
        raise row.fault(f"{column} is negative.")
    return Decimal(quantity)


def _plain(bill: Bill, row: Row, mark: str | None) -> None:
    day, model = row.day("day"), row.require("model", row.text("model"))
    counts = {k: row.count(f"{k}_tokens", mark) for k in _PLAIN_KINDS if row.has(f"{k}_tokens")}
    bill.add_totals(day, model, **counts)
    for kind, parts in _PLAIN_OTHERS.items():
        if columns := [kind] if row.has(kind) else list(filter(row.has, parts)):
            each = (_quantity(row, c, mark, OTHER_KINDS[kind].fractional) for c in columns)
            bill.add_quantity(day, model, kind, sum(each, Decimal(0)))
    if row.text("amount") or row.text("currency"):
        amount = row.require("amount", row.number("amount", mark))
        bill.add_amount(day, model, amount, row.currency("amount"))


Reader = Callable[[Bill, Row, str | None], None]

# By the columns that tell each layout: its reader, and whose bill it is.
_LAYOUTS: dict[tuple[str, ...], tuple[Reader, str]] = {
    ("start_time", "amount_value", "amount_currency"): (_openai_costs, "openai"),
    **{
        ("start_time", count): (_openai_usage, "openai")
        for count in ("input_tokens", "images", "characters", "seconds")
    },
    ("usage_date_utc", "model", "cost_usd"): (_anthropic_costs, "anthropic"),
    ("usage_date_utc", "model_version", "usage_input_tokens_no_cache"): (
        _anthropic_usage,
        "anthropic",
    ),
    ("day", "model", "amount", "currency"): (_plain, ""),
    **{("day", "model", column): (_plain, "") for column in _PLAIN_COLUMNS},
    **{("day", "model", f"{kind}_tokens"): (_plain, "") for kind in _PLAIN_KINDS},
}


def read(data: bytes, known_models: Collection[str]) -> Bill:
    table = Spreadsheet(data, focus.LAYOUT, *_LAYOUTS)
    add, vendor = _LAYOUTS.get(tuple(table.layout)) or (focus.Reader(known_models).add, "")
    bill, mark = Bill(vendors={vendor} - {""}), table.decimal_mark(_NUMBERS)
    for row in table:
        try:
            add(bill, row, mark)
        except Invalid as refusal:
            raise (
                refusal if refusal.detail.startswith("line ") else row.fault(refusal.detail)
            ) from None
    return bill
