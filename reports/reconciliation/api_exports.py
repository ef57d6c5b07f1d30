"""The JSON of OpenAI's and Anthropic's usage and cost APIs."""

from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from costledger import clock, wire
from costledger.wire import Count
from reports.reconciliation import openai_items
from reports.reconciliation.bills import Bill
from reports.reconciliation.names import anthropic_item

UnixTime = Annotated[int, Meta(ge=0, le=2**33)]


class _Amount(msgspec.Struct):
    value: Decimal | None = None
    currency: str = "usd"


class _CacheWrites(msgspec.Struct):
    ephemeral_5m_input_tokens: Count | None = None
    ephemeral_1h_input_tokens: Count | None = None


class _Tools(msgspec.Struct):
    web_search_requests: Count | None = None


_OpenAiCounts: Any = msgspec.defstruct(
    "_OpenAiCounts",
    [(name, Count | None, None) for name in openai_items.COUNTS],
)


class _Result(_OpenAiCounts):
    """The fields of all four. Which are present tells them apart."""

    object: str = ""
    model: str | None = None
    uncached_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation: _CacheWrites | None = None
    amount: _Amount | Decimal | None = None
    line_item: str | None = None
    currency: str = "USD"
    token_type: str | None = None
    cost_type: str | None = None
    server_tool_use: _Tools | None = None


class _Bucket(msgspec.Struct):
    results: list[_Result]
    start_time: UnixTime | None = None
    starting_at: str | None = None

    def start(self) -> datetime:
        if self.start_time is not None:
            return datetime.fromtimestamp(self.start_time, UTC)
        return clock.parse_time(self.starting_at or "", "starting_at")


class _Page(msgspec.Struct):
    data: list[_Bucket]
    has_more: bool = False


def read(data: bytes) -> Bill:
    page = wire.decode(data, _Page)
    bill = Bill(is_one_page_of_several=page.has_more)
    for bucket in page.data:
        bill.days.add(day := bucket.start().date())
        bill.vendors.add("anthropic" if bucket.start_time is None else "openai")
        bill.time_of_day = f"{bucket.start():%H:%M}"
        for result in bucket.results:
            _add(bill, day, result)
    return bill


def _add(bill: Bill, day: date, result: _Result) -> None:
    if isinstance(result.amount, _Amount):  # OpenAI's costs, in dollars.
        model, kind = openai_items.split_line_item(result.line_item or "")
        bill.add_amount(day, model, result.amount.value, result.amount.currency, kind)
    elif result.amount is not None:  # Anthropic's costs, in cents.
        name, kind = anthropic_item(result.model, result.cost_type or "", result.token_type or "")
        bill.add_amount(day, name, result.amount, result.currency, kind, per_unit=100)
    elif result.uncached_input_tokens is not None:  # Anthropic's usage, whose counts are apart.
        writes = result.cache_creation or _CacheWrites()
        bill.add_counts(
            day,
            result.model,
            input=result.uncached_input_tokens,
            cache_read=result.cache_read_input_tokens,
            cache_write=writes.ephemeral_5m_input_tokens,
            long_cache_write=writes.ephemeral_1h_input_tokens,
            output=result.output_tokens,
        )
        if result.server_tool_use:
            bill.add_tool_calls(day, "web_searches", result.server_tool_use.web_search_requests)
    else:
        given = {name: getattr(result, name) for name in openai_items.COUNTS}
        counts = {name: count for name, count in given.items() if count is not None}
        openai_items.add_usage(bill, day, result.model, result.object, counts)
