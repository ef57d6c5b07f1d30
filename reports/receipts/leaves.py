"""A day's leaves in the tree's order: its requests by id, then its unsettled attempts by id."""

from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

from django.db.models import QuerySet

from attempts.hosting.models import Deduction, SettledRequest
from attempts.hosting.requests import Request
from reports.receipts.statement import Leaf, RequestLeaf, UnsettledLeaf

PAGE_ROWS = 2048
_REQUEST_COLUMNS = Request.__struct_fields__[:-1]  # Every field but the last, `calls`.
_FIRST_ID = "0" * 32


class Place(NamedTuple):
    """Where a leaf stands in its day. Places sort in the order of the tree."""

    kind: str
    id: str


START = Place("request", _FIRST_ID)


def place_of(leaf: Leaf) -> Place:
    if isinstance(leaf, RequestLeaf):
        return Place("request", leaf.correlation_id.hex)
    return Place("unsettled", leaf.attempt_id.hex)


def read_leaves(guild_id: str, day: date, key: str = "", start: Place = START) -> Iterator[Leaf]:
    """The leaves of one API key, or with no key those of the whole guild."""
    scope: dict[str, Any] = {"day": day, "key": key} if key else {"day": day}
    if start.kind == "request":
        requests = SettledRequest.objects.of(guild_id).filter(**scope)
        for row in _in_order(requests, "correlation_id", start.id, _REQUEST_COLUMNS):
            yield RequestLeaf.of(Request(*row, calls=[]))  # type: ignore[misc]
        start = Place("unsettled", _FIRST_ID)
    deductions = Deduction.objects.of(guild_id).filter(**scope)
    columns = ("attempt_id", "key", "currency", "cost_micros")
    for attempt_id, its_key, currency, cost in _in_order(
        deductions, "attempt_id", start.id, columns
    ):
        yield UnsettledLeaf(attempt_id, its_key, currency, str(cost))


def _in_order(rows: QuerySet[Any], by: str, first: str, columns: tuple[str, ...]) -> Iterator[Any]:
    ordered, after = rows.order_by(by).values_list(*columns), {f"{by}__gte": first}
    while page := list(ordered.filter(**after)[:PAGE_ROWS]):
        yield from page
        if len(page) < PAGE_ROWS:
            return
        after = {f"{by}__gt": page[-1][columns.index(by)]}
