"""The self-hosting report."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date
from math import ceil
from typing import NamedTuple

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict

from costledger import clock
from guilds.access import Principal
from guilds.pages.numbers import NumberField
from guilds.pages.views import guild_page, show
from pricing import figures
from reports.hosting.breakdown import breakdowns
from reports.hosting.report import cost_report
from reports.hosting.shapes import CostQuery, CostReport
from reports.hosting.verdict import HEADLINES, figure, hours
from reports.pages.charts import BarChart, Point, bar_chart, percent


class Volume(NamedTuple):
    label: str
    meaning: str
    answers: str
    share: float


def _volumes(report: CostReport) -> list[Volume]:
    rows = [
        ("Observed", "what the student served", report.observed),
        ("Break-even", "to beat the teacher", report.break_even),
        ("Crossover", "to beat the hosted fallback", report.crossover),
    ]
    top = max(value or 0 for *_, value in rows)
    return [
        Volume(label, meaning, figure(value), max(percent(value, top), 0.4) if value else 0)
        for label, meaning, value in rows
    ]


def _answers(number: float) -> str:
    return figures.count(round(number))


def _daily_chart(
    report: CostReport, title: str, field: str, write: Callable[[float], str], scale: int = 1
) -> BarChart:
    """A chart takes whole numbers, so `scale` keeps fractions."""
    values = [(day.day, getattr(day, field)) for day in report.daily]
    points = [
        Point(f"{day.day} {day:%b}", ceil(value * scale), write(value), day == clock.today())
        for day, value in values
    ]
    return bar_chart(title, points, lambda scaled: write(scaled / scale))


class PriceForm(forms.Form):
    perHour = NumberField(
        label="Try another price for a GPU-hour",
        required=False,
        min_value=0,
        max_value=1000,
        decimal_places=6,
        widget=forms.TextInput({"class": "short", "inputmode": "decimal"}),
    )

    def price(self) -> str | None:
        given = self.cleaned_data["perHour"] if self.is_valid() else None
        return None if given is None else f"{abs(given):f}"


def _days_in(link: QueryDict) -> int:
    """The report always ends today, so it takes the nearest that it can to any page's range."""
    today = clock.today()
    days = {"today": "1", "mtd": str(today.day)}.get(link.get("range", ""), link.get("range", ""))
    with suppress(ValueError):
        days = str((today - date.fromisoformat(link.get("start", ""))).days + 1)
    try:
        return min(max(int(link.get("days", days).removesuffix("d")), 1), clock.WINDOW_DAYS)
    except ValueError:
        return CostQuery().days


@guild_page("hosting")
def hosting(request: HttpRequest, principal: Principal) -> HttpResponse:
    form = PriceForm(request.GET, label_suffix="")
    query = CostQuery(_days_in(request.GET), form.price())
    report = cost_report(principal.guild, query)
    return show(
        request,
        "hosting/report",
        form=form,
        query=query,
        report=report,
        headline=HEADLINES[report.recommendation],
        views=breakdowns(report),
        volumes=_volumes(report),
        idle_hours=hours(report.idle_hours),
        endpoint_hours=hours(report.endpoint_hours),
        charts=[
            _daily_chart(report, "Hours the endpoint was up", "endpoint_hours", hours, scale=10),
            _daily_chart(report, "Answers by the student", "student_served", _answers),
        ],
    )
