"""What cost most. Amounts are ranked only within one currency."""

from collections.abc import Iterable
from typing import Any, Literal, TypeVar

from django.db.models import Count, F, FloatField, QuerySet, Sum
from django.db.models.functions import Cast, Coalesce
from msgspec.structs import replace

from attempts.ledger.models import Attempt
from attempts.ledger.tallies import Tally, tally_by
from costledger.errors import Invalid
from reports.usage.selection import COLUMNS, Dimension, Selection

Measure = Literal["cost", "tokens", "attempts"]
Chosen = TypeVar("Chosen", bound=Selection)


def dearest_first(tallies: Iterable[Tally]) -> list[Tally]:
    return sorted(
        tallies, key=lambda t: (t.cost_micros is None, -(t.cost_micros or 0), -t.attempts, t.key)
    )


def currencies_in(rows: QuerySet[Any]) -> list[Tally]:
    """The largest amount first."""
    return dearest_first(tally_by([rows.exclude(currency="")], "currency").values())


def in_one_currency(guild_id: str, selection: Chosen) -> Chosen:
    if selection.currency:
        return selection
    priced = selection.rows(guild_id).exclude(currency="")
    codes = sorted(priced.values_list("currency", flat=True).distinct())
    if len(codes) > 1:
        raise Invalid(
            f"These attempts have several currencies. Give one of {', '.join(codes)} as `currency`."
        )
    return replace(selection, currency=codes[0] if codes else None)


def roughly(column: str) -> Any:
    """Near enough to choose what to show, and far quicker on SQLite. What is shown is exact."""
    return Coalesce(Cast(column, FloatField()), 0.0)


def top_keys(rows: QuerySet[Any], column: str, limit: int, by: Measure = "cost") -> list[Any]:
    count = Count("*") if rows.model is Attempt else Sum("attempts")
    size = {
        "cost": Sum(roughly("cost_micros")),
        "tokens": Sum(roughly("input_tokens") + roughly("output_tokens")),
        "attempts": count,
    }[by]
    ranked = rows.values_list(column).annotate(size=size, count=count)
    return [key for key, *_ in ranked.order_by(F("size").desc(), "-count", column)[:limit]]


def count_values(rows: QuerySet[Any]) -> dict[Dimension, int]:
    """How many different values each dimension has."""
    counts = rows.aggregate(**{f"of_{c}": Count(c, distinct=True) for c in COLUMNS.values()})
    return {dimension: counts[f"of_{column}"] for dimension, column in COLUMNS.items()}
