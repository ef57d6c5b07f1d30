"""The reports that are in one currency: over time, by unit, and against the period before."""

from typing import Annotated, Self

from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from costledger import clock
from costledger.db.transactions import snapshot
from costledger.wire import Body
from guilds.access import Permission
from guilds.api import GuildApiView, route
from pricing.money import micros_text
from reports.usage.buckets import UnitSum, is_covered
from reports.usage.changes import Change, changes
from reports.usage.periods import Spend, period_before
from reports.usage.rankings import in_one_currency
from reports.usage.selection import Dimension, Selection, key_text
from reports.usage.series import Interval, natural_interval, series
from reports.usage.unit_costs import unit_costs


class GroupedQuery(Selection, kw_only=True):
    group: Dimension = "model"
    limit: Annotated[int, Meta(ge=1, le=100)] = 10


class SeriesQuery(GroupedQuery, kw_only=True):
    interval: Interval | None = None


class SeriesPoint(Body):
    start: str
    key: Annotated[str | None, Meta(description="Null holds all values beyond the `limit`.")]
    attempts: int
    covered: int
    unknown_usage: int
    input_tokens: str | None
    output_tokens: str | None
    cost_micros: str | None


class SeriesReport(Body):
    currency: str | None
    interval: Interval
    keys: list[str]
    points: list[SeriesPoint]


class UnitsReport(Body):
    currency: str | None
    partial: bool
    units: list[UnitSum]
    undivided_micros: Annotated[str, Meta(description="Such as costs that a provider stated.")]
    cache_saved_micros: str | None


class SpendJson(Body):
    attempts: int
    covered: int
    cost_micros: str | None

    @classmethod
    def of(cls, spend: Spend) -> Self:
        covered = round(spend.attempts - spend.uncovered)
        return cls(round(spend.attempts), covered, micros_text(spend.cost_micros))


class ChangeJson(Body):
    """The amounts are null where too much is unknown. Only a row has the last three."""

    key: str | None
    before: SpendJson
    after: SpendJson
    change_micros: str | None
    calls_micros: str | None = None
    size_micros: str | None = None
    price_micros: str | None = None

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls(
            None if change.key is None else key_text(change.key),
            SpendJson.of(change.before),
            SpendJson.of(change.after),
            str(change.micros) if change.is_comparable else None,
            *map(str, change.causes or ()),
        )


class ChangesReport(Body):
    """All but the currency is empty if the period before was not tracked."""

    currency: str | None
    before_start: str | None = None
    before_end: str | None = None
    total: ChangeJson | None = None
    rows: list[ChangeJson] = []


class SeriesView(GuildApiView):
    @route(Permission.VIEW, SeriesReport, query=SeriesQuery)
    def get(self, request: Request, guild: str) -> Response:
        """Each day or hour with attempts, divided among the `limit` dearest values of `group`.

        A range of one or two days comes by the hour, unless `interval` is `day`.
        """
        with snapshot():
            query = in_one_currency(guild, self.query)
            interval = query.interval or natural_interval(query)
            found = series(guild, query, query.group, interval, query.limit)
        points = [
            SeriesPoint(
                clock.format_time(start),
                None if key is None else key_text(key),
                *(t.attempts, t.covered, t.unknown_usage),
                *map(micros_text, (t.input_tokens, t.output_tokens, t.cost_micros)),
            )
            for start, tallies in found.periods.items()
            for key in (*found.keys, None)
            if (t := tallies.get(key))
        ]
        return Response(
            SeriesReport(query.currency, interval, list(map(key_text, found.keys)), points)
        )


class UnitsView(GuildApiView):
    @route(Permission.VIEW, UnitsReport, query=Selection)
    def get(self, request: Request, guild: str) -> Response:
        """The cost of each unit, the dearest first, and what the cache saved."""
        with snapshot():
            query = in_one_currency(guild, self.query)
            costs = unit_costs(guild, query)
            is_partial = costs.is_partial or not is_covered(guild, query)
        units = [UnitSum(u.unit.name, u.quantity, micros_text(u.cost_micros)) for u in costs.units]
        undivided, saved = str(costs.undivided_micros), micros_text(costs.cache_saved_micros)
        return Response(UnitsReport(query.currency, is_partial, units, undivided, saved))


class ChangesView(GuildApiView):
    @route(Permission.VIEW, ChangesReport, query=GroupedQuery)
    def get(self, request: Request, guild: str) -> Response:
        """The values of `group` that moved the cost most since the period before, and why."""
        with snapshot():
            query = in_one_currency(guild, self.query)
            if not query.currency and (earlier := period_before(self.principal.guild, query)):
                query.currency = in_one_currency(guild, earlier.selection).currency
            found = changes(self.principal.guild, query, query.group, query.limit)
        if found is None:
            return Response(ChangesReport(query.currency))
        start, end = map(clock.midnight, (found.earlier.start, found.earlier.end))
        return Response(
            ChangesReport(
                query.currency,
                clock.format_time(start),
                clock.format_time(found.earlier.cut or end),
                ChangeJson.of(found.total),
                list(map(ChangeJson.of, found.rows)),
            )
        )
