"""The figures on the Cost & Usage page."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from attempts.ledger.tallies import Tally
from attempts.ledger.tracking import tracking_start
from attempts.values.status import EstimateStatus, estimate_status
from costledger import clock
from guilds.models import Guild
from pricing import figures
from reports.pages.charts import BarChart, Point, bar_chart, percent
from reports.pages.filters import Filters, Link
from reports.usage.buckets import Group, dearest_tallies, key_text, tallies_for
from reports.usage.selection import Selection
from reports.usage.units import UnitTally, unit_tallies

BREAKDOWN_ROWS = 9
EXPANDED_ROWS = 1000
GROUPS: dict[Group, str] = {
    "model": "Model",
    "purpose": "Purpose",
    "outcome": "Outcome",
    "key": "Key",
    "verification": "Verification",
}


class DashboardQuery(Selection, kw_only=True):
    chart: Literal["cost", "tokens", "attempts"] = "cost"
    expand: Group | None = None


@dataclass
class Headline:
    tally: Tally
    change_percent: int | None
    projection_micros: int | None
    unpriced: int  # These attempts have no currency, so any total may be missing them.

    @property
    def attempts(self) -> int:
        return self.tally.attempts + self.unpriced

    @property
    def status(self) -> EstimateStatus:
        tally = self.tally
        return estimate_status(
            self.attempts,
            tally.priced,
            tally.usage_known,
            tally.covered,
            has_cost=tally.cost_micros is not None,
        )


class BreakdownRow(NamedTuple):
    label: str
    url: str
    tally: Tally
    share: float


class Breakdown(NamedTuple):
    group: str
    title: str
    rows: list[BreakdownRow]
    more: Link | None


def _known_sum(values: list[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _tokens(tallies: list[Tally]) -> int | None:
    return _known_sum([n for each in tallies for n in (each.input_tokens, each.output_tokens)])


class Dashboard:
    def __init__(self, guild: Guild, filters: Filters) -> None:
        self._guild, self._filters = guild, filters
        self._selection: DashboardQuery = filters.selection
        self.tracked_from = tracking_start(guild)
        self.summary = self._tallies("summary")
        self.days = (filters.end - filters.start).days
        self.attempts = sum(each.attempts for each in self.summary)
        self.unknown_usage = sum(each.unknown_usage for each in self.summary)
        self.unpriced = sum(each.attempts - each.priced for each in self.summary)
        self.input_tokens = _known_sum([each.input_tokens for each in self.summary])
        self.output_tokens = _known_sum([each.output_tokens for each in self.summary])
        self.starts_before_tracking = clock.midnight(filters.start) < self.tracked_from

    def _tallies(self, group: Group, **changes: Any) -> list[Tally]:
        return tallies_for(self._guild.id, replace(self._selection, **changes), group)

    def _costs(self, **changes: Any) -> dict[str, int | None]:
        return {each.currency: each.cost_micros for each in self._tallies("summary", **changes)}

    def headlines(self) -> list[Headline]:
        previous, this_month = (
            self._previous_costs(),
            self._costs(range="mtd", start=None, end=None),
        )
        return [
            Headline(
                each,
                _change(previous.get(each.currency), each.cost_micros),
                _project(this_month.get(each.currency), self.tracked_from),
                self.unpriced,
            )
            for each in self.summary
            if each.currency
        ]

    def _previous_costs(self) -> dict[str, int | None]:
        """None where the period before was not wholly tracked, or has left the window."""
        start = self._filters.start - self.days * clock.DAY
        if start < max(clock.window_start(), self.tracked_from.date()):
            return {}
        return self._costs(range="custom", start=start, end=self._filters.start)

    def metrics(self) -> list[Link]:
        return [
            Link(name.capitalize(), self._filters.url(chart=name), name == self._selection.chart)
            for name in ("cost", "tokens", "attempts")
        ]

    def charts(self) -> list[BarChart]:
        by_day: dict[date, list[Tally]] = defaultdict(list)
        for each in self._tallies("day"):
            by_day[each.key].append(each)
        if self._selection.chart == "attempts":
            return [self._chart("Attempts", by_day, lambda ts: sum(t.attempts for t in ts))]
        if self._selection.chart == "tokens":
            return [self._chart("Input and output tokens", by_day, _tokens)]
        return [
            self._chart(f"Cost in {each.currency}", by_day, _cost_in(each.currency), figures.money)
            for each in self.summary
            if each.currency
        ]

    def _chart(
        self,
        title: str,
        by_day: dict[date, list[Tally]],
        measure: Any,
        write: Any = figures.short_count,
    ) -> BarChart:
        points = []
        for day in clock.days(self._filters.start, self._filters.end):
            tallies, is_tracked = by_day[day], day >= self.tracked_from.date()
            value = measure(tallies) if tallies else 0 if is_tracked else None
            missing = sum(each.attempts - each.covered for each in tallies)
            caption = write(value) if is_tracked or tallies else "not tracked"
            if missing and self._selection.chart == "cost":
                caption += f" ({missing:,} not covered)"
            link = self._filters.url(range="custom", start=day, end=day + clock.DAY)
            points.append(Point(f"{day.day} {day:%b}", value, caption, day == clock.today(), link))
        return bar_chart(title, points, write)

    def other_units(self) -> list[UnitTally]:
        by_currency = unit_tallies(self._guild.id, self._selection).values()
        tallies = [each for units in by_currency for each in units]
        return sorted(tallies, key=lambda t: (not t.currency, t.currency, -t.cost_exact))

    def breakdowns(self) -> list[Breakdown]:
        return [self._breakdown(group, title) for group, title in GROUPS.items()]

    def _breakdown(self, group: Group, title: str) -> Breakdown:
        tallies, left_out = dearest_tallies(self._guild.id, self._selection, group, EXPANDED_ROWS)
        totals = {each.currency: each.cost_micros or 0 for each in self.summary}
        shown = tallies[: EXPANDED_ROWS if self._selection.expand == group else BREAKDOWN_ROWS]
        rows = [
            BreakdownRow(
                _label(group, each.key),
                self._filters.url(**{group: key_text(each.key)}),
                each,
                percent(each.cost_micros or 0, totals.get(each.currency, 0)),
            )
            for each in shown
        ]
        hidden = len(tallies) - len(shown) + left_out
        more = Link(f"{hidden:,} more", self._filters.url(expand=group)) if hidden else None
        return Breakdown(group, title, rows, more)


def _label(group: Group, key: Any) -> str:
    if group == "verification":
        return "Second verification" if key else "First comparison"
    return figures.words(key) if group in ("purpose", "outcome") else key or "No key"


def _cost_in(currency: str) -> Any:
    def cost(tallies: list[Tally]) -> int | None:
        own = [each.cost_micros for each in tallies if each.currency == currency]
        # A day spent wholly in other currencies cost none of this one. Unpriced calls might have.
        return own[0] if own else 0 if all(each.currency for each in tallies) else None

    return cost


def _change(before: int | None, after: int | None) -> int | None:
    return round(100 * (after - before) / before) if before and after is not None else None


def _project(spent_micros: int | None, tracked_from: datetime) -> int | None:
    """The month's total if spending goes on at its pace so far. Needs a day to go on."""
    now = clock.now()
    since = max(clock.midnight(now.date().replace(day=1)), tracked_from)
    if spent_micros is None or now - since < clock.DAY:
        return None
    month_end = clock.midnight(clock.next_month(now.date()))
    return round(spent_micros * ((month_end - since) / (now - since)))
