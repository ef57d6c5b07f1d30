"""The CSV exports of OpenAI and Anthropic, and the plain layout for everyone else."""

from collections.abc import Callable
from datetime import UTC, date, datetime

from costledger.errors import Invalid
from costledger.spreadsheets.reader import Row, Spreadsheet
from reports.reconciliation.bills import Bill
from reports.reconciliation.names import OTHER_KINDS, anthropic_item, split_line_item

_ANTHROPIC_COUNTS = {
    "input": "usage_input_tokens_no_cache",
    "cache_read": "usage_input_tokens_cache_read",
    "cache_write": "usage_input_tokens_cache_write_5m",
    "long_cache_write": "usage_input_tokens_cache_write_1h",
    "output": "usage_output_tokens",
}
_PLAIN_KINDS = ("cache_read", "cache_write", "long_cache_write", "output")
# A column of requests counts calls, whether or not each has a fee.
_PLAIN_OTHERS = [kind for kind in OTHER_KINDS if kind != "requests"]
_NUMBERS = (
    *("amount_value", "cost_usd", "amount", "input_tokens", "input_cached_tokens", "output_tokens"),
    *_ANTHROPIC_COUNTS.values(),
    *_PLAIN_OTHERS,
)


def _openai_day(row: Row) -> date:
    seconds = row.require("start_time", row.count("start_time", "."))
    if not 10**9 < seconds < 2**33:
        raise row.fault("start_time is not a time in Unix seconds.")
    return datetime.fromtimestamp(seconds, UTC).date()


def _openai_costs(bill: Bill, row: Row, mark: str | None) -> None:
    model, kind = split_line_item(row.text("line_item"))
    amount = row.number("amount_value", mark)
    bill.add_amount(_openai_day(row), model, amount, row.text("amount_currency"), kind)


def _openai_usage(bill: Bill, row: Row, mark: str | None) -> None:
    total, cached, output = (
        row.count(f"{name}_tokens", mark) for name in ("input", "input_cached", "output")
    )
    bill.add_total_input(
        _openai_day(row), row.text("model"), total, cache_read=cached, output=output
    )


def _anthropic_costs(bill: Bill, row: Row, mark: str | None) -> None:
    name, kind = anthropic_item(row.text("model"), row.text("cost_type"), row.text("token_type"))
    day, amount = row.day("usage_date_utc"), row.number("cost_usd", mark)
    bill.add_amount(day, name, amount, "USD", kind, rounded_to_cents=True)


def _anthropic_usage(bill: Bill, row: Row, mark: str | None) -> None:
    counts = {kind: row.count(column, mark) for kind, column in _ANTHROPIC_COUNTS.items()}
    bill.add_tokens(row.day("usage_date_utc"), row.text("model_version"), **counts)
    if row.has("web_search_count"):
        bill.add_tool_calls(
            row.day("usage_date_utc"), "web_searches", row.count("web_search_count", mark)
        )


def _quantity(row: Row, kind: str, mark: str | None) -> int | None:
    """Seconds are compared to the nearest whole one."""
    if not OTHER_KINDS[kind].fractional:
        return row.count(kind, mark)
    seconds = row.number(kind, mark)
    if seconds is not None and seconds < 0:
        raise row.fault(f"{kind} is negative.")
    return None if seconds is None else round(seconds)


def _plain(bill: Bill, row: Row, mark: str | None) -> None:
    day, model = row.day("day"), row.require("model", row.text("model"))
    if row.has("input_tokens"):
        named = [kind for kind in _PLAIN_KINDS if row.has(f"{kind}_tokens")]
        counts = {kind: row.count(f"{kind}_tokens", mark) for kind in named}
        bill.add_total_input(day, model, row.count("input_tokens", mark), **counts)
    if others := {k: _quantity(row, k, mark) for k in _PLAIN_OTHERS if row.has(k)}:
        bill.add_tokens(day, model, **others)
    if row.text("amount") or row.text("currency"):
        amount = row.require("amount", row.number("amount", mark))
        bill.add_amount(day, model, amount, row.currency("amount"))


_READERS: dict[tuple[str, ...], Callable[[Bill, Row, str | None], None]] = {
    ("start_time", "amount_value", "amount_currency"): _openai_costs,
    ("start_time", "input_tokens"): _openai_usage,
    ("usage_date_utc", "model", "cost_usd"): _anthropic_costs,
    ("usage_date_utc", "model_version", "usage_input_tokens_no_cache"): _anthropic_usage,
    ("day", "model", "amount", "currency"): _plain,
    **{("day", "model", kind): _plain for kind in _PLAIN_OTHERS},
    ("day", "model", "input_tokens"): _plain,
}


def read(data: bytes) -> Bill:
    table, bill = Spreadsheet(data, *_READERS), Bill()
    mark, add = table.decimal_mark(_NUMBERS), _READERS[tuple(table.layout)]
    for row in table:
        try:
            add(bill, row, mark)
        except Invalid as refusal:
            raise (
                refusal if refusal.detail.startswith("line ") else row.fault(refusal.detail)
            ) from None
    return bill
