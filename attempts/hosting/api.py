from typing import Any, Literal

import msgspec
from rest_framework.request import Request
from rest_framework.response import Response

from attempts.hosting import corrections, intervals, requests, settings
from attempts.hosting.corrections import Correction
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

LISTED_INTERVALS = 100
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
    id: wire.Count | None = None
    all: bool = False


class ClosedInterval(Details, kw_only=True):
    kind: KindName
    start: str
    end: str


class IntervalJson(wire.Body):
    id: int
    kind: str
    start: str
    end: str | None
    per_hour: str
    currency: str | None
    gpus: int
    note: str
    source: str


class EndpointState(wire.Body):
    items: list[IntervalJson]  # Those that this change began or ended.
    running: bool  # True after a down that is earlier than the latest up.


class IntervalQuery(wire.Body):
    before: wire.Count | None = None


def _present(*found: GpuInterval) -> list[IntervalJson]:
    described = (intervals.terms_of(e) | {"kind": e.kind, "source": e.source} for e in found)
    return [msgspec.convert(each, IntervalJson) for each in described]


class _IntervalView(GuildApiView):
    @property
    def author(self) -> Author:
        return Author(self.principal.guild.id, self.principal.actor, "api")

    def answer(self, *found: GpuInterval) -> Response:
        return Response({"items": _present(*found)})


class EndpointView(_IntervalView):
    @route(Permission.MANAGE, EndpointState, body=EndpointChange)
    def post(self, request: Request, guild: str) -> Response:
        """Say that the student's endpoint went up or down. Safe to repeat, in any order."""
        change = wire.decode(request.body, EndpointChange)
        at = intervals.time_or_now(change.at)
        if change.state == "up":
            changed = [intervals.begin(self.author, Kind.ENDPOINT, at, change)]
        else:
            changed = intervals.switch_off(self.author, at, change)
        running = intervals.still_open(guild, Kind.ENDPOINT).exists()
        return Response(EndpointState(_present(*changed), running))


class CloseView(_IntervalView):
    @route(Permission.MANAGE, Items(IntervalJson), body=Closing)
    def post(self, request: Request, guild: str) -> Response:
        """Close the open interval of a kind. Where several are open, give `id` or `all`."""
        given = wire.decode(request.body, Closing)
        at = intervals.time_or_now(given.at)
        closed = intervals.close(self.author, given.kind, at, given, only=given.id, every=given.all)
        return self.answer(*closed)


class IntervalsView(_IntervalView):
    @route(Permission.VIEW, Items(IntervalJson), query=IntervalQuery)
    def get(self, request: Request, guild: str) -> Response:
        """The last 100 recorded. For more, give the last one's id as `before`."""
        found = intervals.listed(guild).order_by("-pk")
        if self.query.before is not None:
            found = found.filter(pk__lt=self.query.before)
        return self.answer(*found[:LISTED_INTERVALS])

    @route(Permission.MANAGE, Items(IntervalJson), body=ClosedInterval)
    def post(self, request: Request, guild: str) -> Response:
        """Record an interval that has ended."""
        given = wire.decode(request.body, ClosedInterval)
        start, end = clock.parse_time(given.start, "start"), clock.parse_time(given.end, "end")
        return self.answer(intervals.record(self.author, given.kind, start, end, given))


class IntervalView(_IntervalView):
    @route(Permission.MANAGE, Items(IntervalJson), body=Correction)
    def put(self, request: Request, guild: str, id: int) -> Response:
        """Correct the fields named. Sealed receipts do not change."""
        changes = wire.Changes.decode(request.body, Correction)
        return self.answer(corrections.correct(self.author, id, changes))


class VoidIntervalView(_IntervalView):
    @route(Permission.MANAGE, Items(IntervalJson))
    def post(self, request: Request, guild: str, id: int) -> Response:
        """Take an interval out of the report. The audit log keeps what it was."""
        return self.answer(corrections.void(self.author, id))
