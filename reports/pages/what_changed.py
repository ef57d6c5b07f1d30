"""The "What changed" card, in words."""

from fractions import Fraction
from typing import NamedTuple

from django.template.defaultfilters import pluralize

from costledger import clock
from reports.columns import Column
from reports.pages.filters import Filters
from reports.pages.labels import label_of, title_of
from reports.usage.changes import Change, Changes
from reports.usage.selection import Dimension

_REASONS = (
    ("fewer calls", "more calls"),
    ("smaller calls", "larger calls"),
    ("a lower price", "a higher price"),
)
# A second cause is named once it is this share of the first.
_WORTH_NAMING = Fraction(1, 3)


class ChangedRow(NamedTuple):
    label: str
    url: str
    change: Change
    reason: str
    uncovered_query: str  # For the Attempts page.
    difference: str
    causes: list[tuple[str, str, bool]]  # A heading, an amount, and whether it is the largest.


class WhatChanged:
    def __init__(self, found: Changes, filters: Filters, group: Dimension) -> None:
        self.total, self.earlier, self.title = found.total, found.earlier, title_of(group)
        days = (self.earlier.end - self.earlier.start).days
        self.period = "the day before" if days == 1 else f"the {days} days before"
        if self.earlier.cut and self.earlier.end == clock.today():
            self.period = "this time yesterday"
        self.headline = _headline(found.total, self.period)
        earlier_days = {"range": "custom", "start": self.earlier.start, "end": self.earlier.end}
        self.column = Column(
            spend.cost_micros for row in found.rows for spend in (row.before, row.after)
        )
        self.rows = [
            ChangedRow(
                label_of(group, row.key),
                filters.url(**{group: row.key}, by=None),
                row,
                _reason(row),
                filters.shared(
                    **{group: row.key},
                    problem="notCovered",
                    **({} if _is_doubt_now(row) else earlier_days),
                ),
                *_cells(row, self.column),
            )
            for row in found.rows
        ]


def _headline(total: Change, period: str) -> str:
    if (percent := total.percent) is None:
        return ""
    if not percent:
        return f"Level with {period}"
    return f"{'Up' if percent > 0 else 'Down'} {abs(percent):,}% on {period}"


def _cells(change: Change, column: Column) -> tuple[str, list[tuple[str, str, bool]]]:
    if not (causes := change.causes):
        return "", []
    before, after = round(change.before.micros), round(change.after.micros)
    difference, *amounts = column.write_change(before, after, causes)
    largest = max(map(abs, causes))
    named = zip(("Calls", "Size", "Price"), amounts, causes, strict=True)
    return difference, [(name, amount, abs(micros) == largest) for name, amount, micros in named]


def _is_doubt_now(change: Change) -> bool:
    return change.after.uncovered >= change.before.uncovered


def _reason(change: Change) -> str:
    before, after = round(change.before.attempts), round(change.after.attempts)
    if change.causes is None:
        spend, when = (change.after, "") if _is_doubt_now(change) else (change.before, " before")
        unknown, attempts = round(spend.uncovered), round(spend.attempts)
        return f"{unknown:,} of {attempts:,} attempt{pluralize(attempts)} not covered{when}"
    if not (before and after):
        return f"New: {after:,} call{pluralize(after)}" if after else "No calls now"
    first, second, _ = sorted(zip(change.causes, _REASONS, strict=True), key=lambda c: -abs(c[0]))
    reason = first[1][first[0] > 0].capitalize()
    if first[1] is _REASONS[0]:
        reason += f" ({before:,} to {after:,})"
    if abs(second[0]) >= abs(first[0]) * _WORTH_NAMING:
        reason += f", {'and' if first[0] * second[0] > 0 else 'but'} {second[1][second[0] > 0]}"
    return reason
