from typing import Annotated
from uuid import UUID

from django.http import HttpResponse
from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from attempts.ledger.shapes import AttemptJson
from costledger import clock, wire
from costledger.http.demands import heavy
from costledger.wire import Body
from guilds.access import Permission
from guilds.api import GuildApiView, route
from reports.usage import export, listing
from reports.usage.attempt_selection import PagedSelection
from reports.usage.buckets import Breakdown, Group, Report, breakdown, report
from reports.usage.selection import Selection


class BreakdownQuery(Selection, kw_only=True):
    group: Group = "model"
    limit: Annotated[int, Meta(ge=1, le=1000)] = 1000
    after: Annotated[str, wire.printable(200, min_length=0)] | None = None


class AttemptsQuery(PagedSelection, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 50


class ExportQuery(PagedSelection, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 1000


class NextPage(Body):
    before: str
    before_id: UUID


class AttemptPage(Body):
    items: list[AttemptJson]
    next: NextPage | None


class SummaryView(GuildApiView):
    @route(Permission.SUMMARY, Report, query=Selection)
    def get(self, request: Request, guild: str) -> Response:
        """One bucket for each currency. Attempts with no rate have a null currency."""
        return Response(report(self.principal.guild, self.query, "summary"))


class DailyView(GuildApiView):
    @route(Permission.VIEW, Report, query=Selection)
    def get(self, request: Request, guild: str) -> Response:
        """One bucket for each UTC day with attempts, and each currency."""
        return Response(report(self.principal.guild, self.query, "day"))


class BreakdownView(GuildApiView):
    @route(Permission.SUMMARY, Breakdown, query=BreakdownQuery)
    def get(self, request: Request, guild: str) -> Response:
        """One bucket for each value of `group`, and each currency. `limit` counts values.

        Pass the `after` of `next` to get the following page.
        """
        query = self.query
        return Response(
            breakdown(self.principal.guild, query, query.group, query.after, query.limit)
        )


class AttemptsView(GuildApiView):
    @route(Permission.VIEW, AttemptPage, query=AttemptsQuery)
    def get(self, request: Request, guild: str) -> Response:
        """Pass the two values of `next` to get the following page.

        `sort=cost` lists the attempts that have a cost, in one currency.
        """
        rows, cursor = listing.page(guild, self.query, self.query.cursor(), self.query.limit)
        following = NextPage(clock.format_time(cursor.started_at), cursor.id) if cursor else None
        return Response(AttemptPage(AttemptJson.of_each(rows), following))


@heavy("GET")
class ExportView(GuildApiView):
    @route(Permission.VIEW, str, query=ExportQuery, media_type="text/csv")
    def get(self, request: Request, guild: str) -> HttpResponse:
        """One page of CSV. `X-Next-Before` and `X-Next-Before-Id` lead to the next, if any."""
        text, cursor = export.csv_page(guild, self.query, self.query.cursor(), self.query.limit)
        response = HttpResponse(text, content_type="text/csv; charset=utf-8")
        response["Content-Disposition"] = 'attachment; filename="attempts.csv"'
        if cursor:
            response["X-Next-Before"] = clock.format_time(cursor.started_at)
            response["X-Next-Before-Id"] = str(cursor.id)
        return response
