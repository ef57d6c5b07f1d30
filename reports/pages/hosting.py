"""The self-hosting report."""

from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse

from costledger import clock
from costledger.http.api import read_query
from guilds.access import Principal
from guilds.pages.views import guild_page, show
from pricing import figures
from reports.hosting.report import cost_report
from reports.hosting.shapes import CostQuery, CostReport
from reports.hosting.verdict import HEADLINES, figure
from reports.pages.charts import Point, bar_chart, percent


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


def _daily_chart(report: CostReport, title: str, field: str) -> Any:
    values = [(day.day, getattr(day, field)) for day in report.daily]
    points = [Point(f"{d.day} {d:%b}", round(v), figure(v), d == clock.today()) for d, v in values]
    return bar_chart(title, points, figures.short_count)


@guild_page("hosting")
def hosting(request: HttpRequest, principal: Principal) -> HttpResponse:
    given = request.GET.copy()
    if not given.get("perHour"):
        given.pop("perHour", None)
    query = read_query(given, CostQuery)
    report = cost_report(principal.guild, query)
    return show(
        request,
        "hosting/report",
        query=query,
        report=report,
        headline=HEADLINES[report.recommendation],
        volumes=_volumes(report),
        charts=[
            _daily_chart(report, "Hours the endpoint was up", "endpoint_hours"),
            _daily_chart(report, "Answers by the student", "student_served"),
        ],
    )
