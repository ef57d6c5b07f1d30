"""The cost report as text."""

import textwrap

from costledger.cli.terminal import table
from pricing.figures import count
from reports.columns import Column
from reports.hosting.breakdown import Breakdown, breakdowns
from reports.hosting.shapes import CostReport, Figures
from reports.hosting.verdict import HEADLINES, figure, hours


def _amounts(figures: Figures) -> list[str | None]:
    per_token, gpu_hours = figures.per_token, figures.gpu_hours
    totals: list[str | None] = [per_token.total_micros, gpu_hours.total_micros]
    if figures.baseline_micros is None:  # Its requests are unknown, and so is a sum of nothing.
        totals = [None if total == "0" else total for total in totals]
    baseline = figures.baseline_micros
    return [baseline, totals[0], per_token.savings_micros, totals[1], gpu_hours.savings_micros]


def _days(report: CostReport) -> str:
    headings = ["Day", "Requests", "By student", "Hours up", "Baseline"]
    headings += ["Per token", "saving", "GPU hours", "saving"]
    rows: list[Figures] = [*report.daily, report]
    columns = [
        [*(str(day.day) for day in report.daily), "Total"],
        [count(row.requests) for row in rows],
        [count(row.student_served) for row in rows],
        [hours(row.endpoint_hours) for row in rows],
    ]
    for *daily, total in zip(*map(_amounts, rows), strict=True):
        column = Column([*daily, total])
        columns.append([*column.write_parts(daily), column.write(total)])
    return table(headings, list(zip(*columns, strict=True)))


def _view(view: Breakdown) -> str:
    rows = [
        [row.label, row.amount, "partial" if row.is_partial else ""]
        for row in (*view.rows, view.total)
    ]
    return table([view.title, "", ""], rows)


def render(report: CostReport) -> str:
    volumes = (
        f"Answers an endpoint hour: {figure(report.observed)} observed, break-even "
        f"{figure(report.break_even)}, crossover {figure(report.crossover)}."
    )
    parts = [
        f"{HEADLINES[report.recommendation]} ({report.recommendation})",
        textwrap.fill(report.explanation, 100),
        _days(report),
        *map(_view, breakdowns(report)),
        f"{volumes}\nAmounts are in {report.currency or 'no currency'}, at {report.prices}.",
        "\n".join(f"Warning: {warning}" for warning in report.warnings),
    ]
    return "\n\n".join(filter(None, parts))
