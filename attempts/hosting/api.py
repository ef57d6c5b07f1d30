from typing import Any, Literal

from rest_framework.request import Request
from rest_framework.response import Response

from attempts.hosting import intervals, requests, settings
from attempts.hosting.intervals import Author, Details, Kind
from attempts.hosting.models import GpuInterval
from attempts.hosting.requests import RequestJson, Settlement
from attempts.hosting.settings import CostSettings
from attempts.hosting.settling import Settle, settle
from attempts.ledger.callers import caller_for
from costledger import clock, wire
from costledger.errors import Refusal
from costledger.http.api import Items
from costledger.http.batches import Refused, answer_each
from guilds.access import Permission
from guilds.api import GuildApiView, route
from pricing.money import to_decimal_string

KindName = Literal["student_endpoint", "training_job", "eval_job"]


class RequestsView(GuildApiView):
    @route(Permission.CALL, Items(RequestJson, Refused), body=Items(Settlement))
    def post(self, request: Request, guild: str) -> Response:
        """Settle requests whose attempts have all ended. A settled request never changes."""
        caller = caller_for(self.principal)

        def settle_all(items: list[Settlement]) -> list[Any]:
            results = settle([Settle(caller, item) for item in items])
            return [
                each if isinstance(each, Refusal) else requests.present(each) for each in results
            ]

        return Response(answer_each(request.body, Settlement, settle_all))


class CostSettingsView(GuildApiView):
    @route(Permission.VIEW, CostSettings)
    def get(self, request: Request, guild: str) -> Response:
        """The models, currency and GPU prices of the self-hosting report."""
        return Response(settings.cost_settings(guild))

    @route(Permission.MANAGE, CostSettings, body=CostSettings)
    def put(self, request: Request, guild: str) -> Response:
        """Change the settings named. Settled requests and recorded intervals keep their prices."""
        changes = wire.Changes.decode(request.body, CostSettings)
        return Response(settings.change_settings(self.principal, changes))


class EndpointChange(Details, kw_only=True):
    state: Literal["up", "down"]
    at: str | None = None


class Closing(Details, kw_only=True):
    kind: KindName
    at: str | None = None


class ClosedInterval(Details, kw_only=True):
    kind: KindName
    start: str
    end: str


class IntervalJson(wire.Body):
    kind: str
    start: str
    end: str | None
    per_hour: str
    gpus: int
    note: str
    source: str


class _IntervalView(GuildApiView):
    @property
    def author(self) -> Author:
        return Author(self.principal.guild.id, self.principal.actor, "api")

    def answer(self, *changed: GpuInterval) -> Response:
        items = [
            IntervalJson(
                each.kind,
                clock.format_time(each.started_at),
                clock.format_time(each.ended_at) if each.ended_at else None,
                to_decimal_string(each.per_hour_micros),
                each.gpus,
                each.note,
                each.source,
            )
            for each in changed
        ]
        return Response({"items": items})


class EndpointView(_IntervalView):
    @route(Permission.MANAGE, Items(IntervalJson), body=EndpointChange)
    def post(self, request: Request, guild: str) -> Response:
        """Say that the student's endpoint went up or down. Safe to repeat."""
        change = wire.decode(request.body, EndpointChange)
        at = intervals.time_or_now(change.at)
        if change.state == "up":
            return self.answer(intervals.begin(self.author, Kind.ENDPOINT, at, change))
        return self.answer(*intervals.close(self.author, Kind.ENDPOINT, at, change))


class CloseView(_IntervalView):
    @route(Permission.MANAGE, Items(IntervalJson), body=Closing)
    def post(self, request: Request, guild: str) -> Response:
        """Close the open intervals of a kind."""
        closing = wire.decode(request.body, Closing)
        at = intervals.time_or_now(closing.at)
        return self.answer(*intervals.close(self.author, closing.kind, at, closing))


class IntervalsView(_IntervalView):
    @route(Permission.MANAGE, Items(IntervalJson), body=ClosedInterval)
    def post(self, request: Request, guild: str) -> Response:
        """Record an interval that has ended."""
        given = wire.decode(request.body, ClosedInterval)
        start, end = clock.parse_time(given.start, "start"), clock.parse_time(given.end, "end")
        return self.answer(intervals.record(self.author, given.kind, start, end, given))
