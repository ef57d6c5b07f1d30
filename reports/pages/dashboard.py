"""The figures on the Cost & Usage page."""

from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from attempts.ledger.tallies import COSTS_AND_TOKENS, Tally, tally_by
from attempts.ledger.tracking import tracking_start
from costledger import clock
from guilds.models import Guild
from reports.columns import Column
from reports.pages.charts import percent
from reports.pages.filters import Filters, Link
from reports.pages.labels import DIMENSIONS, label_of
from reports.pages.timeline import METRICS, Timeline
from reports.pages.what_changed import WhatChanged
from reports.usage.changes import changes
from reports.usage.rankings import Measure, count_values, dearest_first, top_keys
from reports.usage.selection import COLUMNS, Dimension, Selection
from reports.usage.unit_costs import UnitCosts, unit_costs

BREAKDOWN_ROWS = 7
EXPANDED_ROWS = 1000
CHANGED_ROWS = 5
_NOTHING = Tally(None, "")


class DashboardQuery(Selection, kw_only=True):
    chart: Measure = "cost"
    by: Dimension | None = None
    expand: Dimension | None = None


class Projection(NamedTuple):
    micros: int | None  # None if most of the month so far is unknown.
    month: Tally
    uncovered_query: str  # For the Attempts page.


class BreakdownRow(NamedTuple):
    label: str
    url: str
    tally: Tally
    share: float


class Breakdown(NamedTuple):
    group: str
    title: str
    rows: list[BreakdownRow]
    column: Column
    more: Link | None


class Dashboard:
    """All of it is in one currency, with the attempts that had no rate."""

    def __init__(self, guild: Guild, filters: Filters) -> None:
        in_any_currency = replace(filters.selection, currency=None).rows(guild.id)
        totals = tally_by([in_any_currency], "currency", of=(*COSTS_AND_TOKENS, "cost_exact"))
        unpriced = totals.pop(("",), _NOTHING)
        filters.choose_currency(dearest_first(totals.values()))
        self._currencies = {currency for (currency,) in totals}
        self._guild, self._filters = guild, filters
        self._selection: DashboardQuery = filters.selection
        self._rows = self._selection.rows(guild.id)
        self.currency = self._selection.currency
        self.total = totals.get((self.currency,), _NOTHING).plus(unpriced)
        self.tracked_from = tracking_start(guild)
        self.starts_before_tracking = clock.midnight(filters.start) < self.tracked_from

    def belongs(self, currency: str | None) -> bool:
        """False for what another choice of currency shows."""
        return currency == self.currency or currency not in self._currencies

    @cached_property
    def _varied(self) -> dict[Dimension, int]:
        """The dimensions with more than one value, and how many."""
        return {name: count for name, count in count_values(self._rows).items() if count > 1}

    @property
    def group(self) -> Dimension:
        return self._selection.by or next(iter(self._varied), "model")

    def metrics(self) -> list[Link]:
        return [
            Link(name.capitalize(), self._filters.url(chart=name), name == self._selection.chart)
            for name in METRICS
        ]

    def groups(self) -> list[Link]:
        return [
            Link(title, self._filters.url(by=name), name == self.group)
            for name, title in DIMENSIONS.items()
            if name in self._varied or name == self.group
        ]

    @cached_property
    def timeline(self) -> Timeline | None:
        if self._selection.chart == "cost" and not self.currency:
            return None
        return Timeline(self._guild.id, self._filters, self.group, self.tracked_from)

    @cached_property
    def what_changed(self) -> WhatChanged | None:
        found = self.currency and changes(self._guild, self._selection, self.group, CHANGED_ROWS)
        return WhatChanged(found, self._filters, self.group) if found else None

    @cached_property
    def projection(self) -> Projection | None:
        """This month's total if spending goes on at its pace so far. Needs a day to go on."""
        now, selection = clock.now(), self._selection
        since = max(clock.midnight(now.date().replace(day=1)), self.tracked_from)
        is_current = self._filters.end > now.date() and not selection.correlation_id
        if not (self.currency and is_current and now - since >= clock.DAY):
            return None
        this_month = replace(selection, range="mtd", start=None, end=None)
        month = tally_by([this_month.totals(self._guild.id)]).get((), _NOTHING)
        query = self._filters.shared(range="mtd", start=None, end=None, problem="notCovered")
        return Projection(_projected(month, since, now), month, query) if month.attempts else None

    @cached_property
    def units(self) -> UnitCosts:
        return unit_costs(self._guild.id, self._selection)

    def unit_rows(self) -> list[tuple[Any, float]]:
        return [(each, percent(each.exact or 0, self.units.exact)) for each in self.units.units]

    @cached_property
    def unit_column(self) -> Column:
        return Column([self.total.cost_micros, *(each.cost_micros for each in self.units.units)])

    def cached_percent(self) -> int:
        return round(percent(self.units.cache_read_tokens, self.units.input_tokens))

    def breakdowns(self) -> list[Breakdown]:
        return [self._breakdown(group, count) for group, count in self._varied.items()]

    def _breakdown(self, group: Dimension, count: int) -> Breakdown:
        is_expanded, column, rows = self._selection.expand == group, COLUMNS[group], self._rows
        limit = EXPANDED_ROWS if is_expanded else BREAKDOWN_ROWS
        if count > EXPANDED_ROWS:
            rows = rows.filter(**{f"{column}__in": top_keys(rows, column, limit)})
        shown = [
            BreakdownRow(
                label_of(group, each.key),
                self._filters.url(**{group: each.key}, by=None, expand=None),
                each,
                percent(each.cost_micros or 0, self.total.cost_micros or 0),
            )
            for each in dearest_first(tally_by([rows], column).values())[:limit]
        ]
        more = Link(f"{count - len(shown):,} more", self._filters.url(expand=group), is_expanded)
        amounts = Column([self.total.cost_micros, *(row.tally.cost_micros for row in shown)])
        return Breakdown(
            group, DIMENSIONS[group], shown, amounts, more if count > len(shown) else None
        )


def _projected(month: Tally, since: datetime, now: datetime) -> int | None:
    if month.cost_micros is None or 2 * month.costed < month.attempts:
        return None
    month_end = clock.midnight(clock.next_month(now.date()))
    return round(month.cost_micros * ((month_end - since) / (now - since)))
