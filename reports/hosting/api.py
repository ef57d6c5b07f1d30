from rest_framework.request import Request
from rest_framework.response import Response

from costledger.wire import Body
from guilds.access import Permission
from guilds.api import GuildApiView, route
from reports.hosting.report import cost_report
from reports.hosting.shapes import CostQuery, CostReport, View
from reports.hosting.verdict import Recommendation


class Stats(Body):
    requests: int
    student_served: int
    currency: str | None
    headline: str
    savings_micros: str | None
    baseline_micros: str | None
    per_token: View
    gpu_hours: View
    break_even: float | None
    observed: float | None
    recommendation: Recommendation
    partial: bool
    prices: str
    simulated: bool


class CostView(GuildApiView):
    @route(Permission.VIEW, CostReport, query=CostQuery)
    def get(self, request: Request, guild: str) -> Response:
        """Whether self-hosting pays. `perHour` tries another GPU price, and saves nothing."""
        return Response(cost_report(self.principal.guild, self.query))


class StatsView(GuildApiView):
    @route(Permission.VIEW, Stats, query=CostQuery)
    def get(self, request: Request, guild: str) -> Response:
        """The cost report in brief. `savingsMicros` is that of the headline view."""
        report = cost_report(self.principal.guild, self.query)
        view = report.gpu_hours if report.headline == "gpu_hours" else report.per_token
        shared = {n: getattr(report, n) for n in Stats.__struct_fields__ if n != "savings_micros"}
        return Response(Stats(savings_micros=view.savings_micros, **shared))
