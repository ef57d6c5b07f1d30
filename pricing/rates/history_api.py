"""One rate's timeline, and the routes that take a revision out of it."""

from typing import Annotated

from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from costledger import clock, wire
from guilds.access import Permission
from guilds.api import GuildApiView, route
from pricing.rates import revisions
from pricing.rates.book import RateBook
from pricing.rates.shapes import StoredRate
from pricing.rates.timeline import Status, Timeline


class NamedRate(wire.Body, kw_only=True):
    model: wire.ModelName
    provider: wire.Label | None = None

    def series(self, guild_id: str) -> revisions.Series:
        return revisions.Series(guild_id, self.model, self.provider or "")


class NamedRevision(NamedRate, kw_only=True):
    revision: Annotated[int, Meta(ge=1)]


class RevisionMove(NamedRevision, kw_only=True):
    effective_at: Annotated[str, Meta(description="A UTC time or date.")]


class DryRun(wire.Body):
    dry_run: Annotated[bool, Meta(description="Answer as usual, and save nothing.")] = False


class HistoryItem(wire.Body):
    status: Status
    rate: StoredRate
    saved_by: str
    saved_at: str
    withdrawn_by: str | None
    withdrawn_at: str | None


class RateHistory(wire.Body):
    revision: Annotated[int, Meta(description="The one that the next edit must name.")]
    items: Annotated[list[HistoryItem], Meta(description="The latest effective time first.")]


def history_of(timeline: Timeline) -> RateHistory:
    statuses, items = timeline.statuses(clock.now()), []
    for rate in timeline.revisions:
        end = timeline.withdrawals.get(rate.revision)
        items.append(
            HistoryItem(
                statuses[rate.revision],
                revisions.present(rate),
                saved_by=rate.created_by,
                saved_at=clock.format_time(rate.created_at),
                withdrawn_by=end.created_by if end else None,
                withdrawn_at=clock.format_time(end.created_at) if end else None,
            )
        )
    return RateHistory(timeline.current_revision, items)


class HistoryView(GuildApiView):
    @route(Permission.VIEW, RateHistory, query=NamedRate)
    def get(self, request: Request, guild: str) -> Response:
        """Every revision of one of the guild's own rates, and which is in force."""
        _, model, provider = self.query.series(guild)
        return Response(history_of(RateBook(guild).timeline(model, provider)))


class WithdrawView(GuildApiView):
    @route(Permission.MANAGE, RateHistory, body=NamedRevision, query=DryRun)
    def post(self, request: Request, guild: str) -> Response:
        """Take back a revision, or cancel a scheduled one. Safe to repeat."""
        named, actor = wire.decode(request.body, NamedRevision), self.principal.actor
        change = revisions.withdraw(
            named.series(guild), named.revision, actor, dry_run=self.query.dry_run
        )
        return Response(history_of(change.after))


class MoveView(GuildApiView):
    @route(Permission.MANAGE, RateHistory, body=RevisionMove, query=DryRun)
    def post(self, request: Request, guild: str) -> Response:
        """Withdraw a revision, and add its prices from another time. Safe to repeat."""
        named, actor = wire.decode(request.body, RevisionMove), self.principal.actor
        start = clock.parse_time(named.effective_at, "effectiveAt")
        change = revisions.move(
            named.series(guild), named.revision, start, actor, dry_run=self.query.dry_run
        )
        return Response(history_of(change.after))


class RetireView(GuildApiView):
    @route(Permission.MANAGE, RateHistory, body=NamedRate, query=DryRun)
    def post(self, request: Request, guild: str) -> Response:
        """End a rate, so that calls take the operator's or the list price. Safe to repeat."""
        series, actor = wire.decode(request.body, NamedRate).series(guild), self.principal.actor
        change = revisions.retire(series, actor, dry_run=self.query.dry_run)
        return Response(history_of(change.after))
