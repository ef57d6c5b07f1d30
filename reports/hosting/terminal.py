"""The cost report as text."""

import textwrap

from costledger.cli.terminal import table
from pricing.figures import count, money
from reports.hosting.shapes import CostReport, Figures
from reports.hosting.verdict import HEADLINES, figure


def _row(label: object, figures: Figures) -> list[str]:
    per_token, gpu_hours = figures.per_token, figures.gpu_hours
    amounts = (
        *(figures.baseline_micros, per_token.total_micros, per_token.savings_micros),
        *(gpu_hours.total_micros, gpu_hours.savings_micros),
    )
    counts = map(count, (figures.requests, figures.student_served))
    return [str(label), *counts, f"{figures.endpoint_hours:.1f}", *map(money, amounts)]


def render(report: CostReport) -> str:
    headings = ["Day", "Requests", "By student", "Hours up", "Baseline"]
    headings += ["Per token", "saving", "GPU hours", "saving"]
    rows = [*(_row(day.day, day) for day in report.daily), _row("Total", report)]
    volumes = (
        f"Answers an endpoint hour: {figure(report.observed)} observed, break-even "
        f"{figure(report.break_even)}, crossover {figure(report.crossover)}."
    )
    parts = [
        f"{HEADLINES[report.recommendation]} ({report.recommendation})",
        textwrap.fill(report.explanation, 100),
        table(headings, rows),
        f"{volumes}\nAmounts are in {report.currency or 'no currency'}, at {report.prices}.",
        "\n".join(f"Warning: {warning}" for warning in report.warnings),
    ]
    return "\n\n".join(filter(None, parts))
