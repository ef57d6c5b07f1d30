"""The chart on the Cost & Usage page."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

from django.template.defaultfilters import pluralize
from django.urls import reverse

from attempts.ledger.tallies import Tally, known_sum
from costledger import clock
from pricing import figures
from pricing.money import readable
from reports.columns import Column
from reports.pages.charts import BarChart, Doubt, Point, Segment, bar_chart
from reports.pages.filters import Filters, on_day
from reports.pages.labels import label_of, title_of
from reports.usage.periods import is_slight
from reports.usage.rankings import Measure
from reports.usage.selection import Dimension
from reports.usage.series import STEPS, natural_interval, series

COLOURS = 6


class Metric(NamedTuple):
    value: Callable[[Tally], int | None]
    missing: Callable[[Tally], int]  # The attempts that it does not wholly count.
    lack: str = ""


def _tokens(tally: Tally) -> int | None:
    """Calls that are billed in other units have none."""
    known = known_sum(tally.input_tokens, tally.output_tokens)
    return 0 if known is None and tally.usage_known else known


METRICS: dict[Measure, Metric] = {
    "cost": Metric(lambda t: t.cost_micros, lambda t: t.uncovered, "not covered"),
    "tokens": Metric(_tokens, lambda t: t.unknown_output, "with a count unknown"),
    "attempts": Metric(lambda t: t.attempts, lambda t: 0),
}


class LegendEntry(NamedTuple):
    colour: str
    label: str
    url: str


class Timeline:
    def __init__(
        self, guild_id: str, filters: Filters, group: Dimension, tracked_from: datetime
    ) -> None:
        self._guild_id, self._filters, self._tracked_from = guild_id, filters, tracked_from
        selection = filters.selection
        self._measure: Measure = selection.chart
        self._metric, self._group = METRICS[self._measure], group
        self.interval = natural_interval(selection)
        self.invitation = "Open this day" if self.interval == "day" else "See its attempts"
        found = series(
            *(guild_id, selection, group, self.interval, COLOURS, self._measure),
            with_tokens=self._measure == "tokens",
        )
        self._periods = found.periods
        self._entries: dict[Any, LegendEntry] = {
            key: LegendEntry(f"s{rank}", label_of(group, key), filters.url(**{group: key}, by=None))
            for rank, key in enumerate(found.keys)
        }
        if any(None in tallies for tallies in found.periods.values()):
            self._entries[None] = LegendEntry("other", "All others", "")
        self.legend = list(self._entries.values())

    def chart(self) -> BarChart:
        start, end = map(clock.midnight, (self._filters.start, self._filters.end))
        step, currency = STEPS[self.interval], self._filters.selection.currency
        points = [self._point(start + n * step) for n in range((end - start) // step)]
        subject = {"cost": f"Cost in {currency}", "tokens": "Input and output tokens"}.get(
            self._measure, "Attempts"
        )
        title = f"{subject} by {self.interval} and {title_of(self._group).lower()}"
        return bar_chart(
            title, points, readable if self._measure == "cost" else figures.short_count
        )

    def _point(self, at: datetime) -> Point:
        day, ends_at = f"{at.day} {at:%b}", at + STEPS[self.interval]
        label, tick = (f"{at:%a} {day}", day)
        if self.interval == "hour":
            label, tick = f"{day}, {at:%H:%M}", f"{at:%H:%M}" if at.hour else day
        if not (tallies := self._periods.get(at)):
            if ends_at <= self._tracked_from:
                return Point(label, None, "not tracked", doubt="untracked", tick=tick)
            return Point(
                label, 0, "still to come" if at > clock.now() else "no attempts", tick=tick
            )
        metric, is_unfinished = self._metric, ends_at > clock.now()
        value = known_sum(*map(metric.value, tallies.values()))
        attempts = sum(each.attempts for each in tallies.values())
        missing = sum(map(metric.missing, tallies.values()))
        doubt: Doubt = "" if not missing else "slight" if is_slight(missing, attempts) else "much"
        column = Column([value, *map(metric.value, tallies.values())])
        segments = [
            Segment(
                entry.colour,
                entry.label,
                metric.value(t),
                self._write(metric.value(t), metric.missing(t), column),
            )
            for key, entry in self._entries.items()
            if (t := tallies.get(key))
        ]
        caption = self._write(value, missing, column)
        if self._measure == "cost" and value is not None:
            caption += f" {self._filters.selection.currency}"
        caption += " so far" if is_unfinished else ""
        note = (
            f"{missing:,} of {attempts:,} attempt{pluralize(attempts)} {metric.lack}"
            if missing
            else ""
        )
        return Point(
            label, value, caption, is_unfinished, self._link(at), segments, doubt, note, tick
        )

    def _write(self, value: int | None, missing: int, column: Column) -> str:
        if value is None or (missing and not value):
            return figures.UNKNOWN
        text = column.write(value) if self._measure == "cost" else f"{value:,}"
        return f"{text}*" if missing else text

    def _link(self, at: datetime) -> str:
        """A day opens by the hour, and an hour opens its attempts."""
        if self.interval == "day":
            return self._filters.url(**on_day(at.date()))
        sort = "cost" if self._measure == "cost" and self._is_covered(at) else None
        query = self._filters.shared(**on_day(at.date()), hour=at.hour, sort=sort)
        return reverse("attempts", args=[self._guild_id]) + query

    def _is_covered(self, at: datetime) -> bool:
        return not any(each.uncovered for each in self._periods[at].values())
