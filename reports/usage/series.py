"""Usage over time, divided among the largest values of a dimension."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from django.db.models import Case, F, QuerySet, When

from attempts.ledger.tallies import COSTS, COSTS_AND_TOKENS, Tally, tally_by
from costledger import clock
from costledger.errors import Invalid
from reports.usage.hours import hourly_rows
from reports.usage.rankings import Measure, top_keys
from reports.usage.selection import COLUMNS, Dimension, Selection

Interval = Literal["day", "hour"]
MAX_DAYS_BY_THE_HOUR = 2
STEPS = {"day": clock.DAY, "hour": timedelta(hours=1)}


@dataclass
class Series:
    interval: Interval
    keys: list[Any]  # The largest first.
    # By the start of a day or an hour that had attempts. The key None holds all other values.
    periods: dict[datetime, dict[Any, Tally]]


def natural_interval(selection: Selection) -> Interval:
    start, end = selection.days()
    return "hour" if (end - start).days <= MAX_DAYS_BY_THE_HOUR else "day"


def series(
    guild_id: str,
    selection: Selection,
    group: Dimension,
    interval: Interval,
    limit: int,
    ranked_by: Measure = "cost",
    *,
    with_tokens: bool = True,
) -> Series:
    """The selection must be in one currency."""
    column, rows = COLUMNS[group], selection.rows(guild_id)
    sources: list[QuerySet[Any]] = [rows]
    if interval == "hour":
        if natural_interval(selection) != "hour":
            raise Invalid(f"interval=hour takes a range of {MAX_DAYS_BY_THE_HOUR} days at most.")
        days = clock.days(*selection.days())
        sources = [each for day in days for each in hourly_rows(guild_id, selection, day)]
    keys = top_keys(rows, column, limit, ranked_by)
    named = Case(When(**{f"{column}__in": keys}, then=F(column)), default=None)
    tallies = tally_by(
        [each.annotate(named=named) for each in sources] if keys else [],
        *(("day", "hour", "named") if interval == "hour" else ("day", "named")),
        of=COSTS_AND_TOKENS if with_tokens else COSTS,
    )
    periods: dict[datetime, dict[Any, Tally]] = defaultdict(dict)
    for (day, *hour, key), each in tallies.items():
        periods[clock.midnight(day) + timedelta(hours=sum(hour))][key] = each
    return Series(interval, keys, dict(sorted(periods.items())))
