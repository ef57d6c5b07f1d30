"""Sums for each group and currency. They come from running totals, so size does not slow them."""

from datetime import date
from typing import Any, Literal

from django.db.models import F, Q, QuerySet, Sum
from msgspec.structs import asdict

from attempts.ledger.models import LegacyDay
from attempts.ledger.tallies import Tally, tally
from attempts.ledger.tracking import tracking_start
from attempts.values.status import EstimateStatus
from costledger import clock, wire
from costledger.db.fields import ExactSum
from costledger.db.transactions import snapshot
from costledger.errors import Invalid
from costledger.wire import Body
from guilds.models import Guild
from pricing.money import micros_text
from reports.usage.retrospective import Retrospective, retrospective_estimates
from reports.usage.selection import COLUMNS, EVERYTHING, Dimension, Selection, key_text
from reports.usage.units import UnitTally, unit_tallies

Group = Literal["summary", "day", Dimension]


def _column_of(group: Group) -> str | None:
    return None if group == "summary" else "day" if group == "day" else COLUMNS[group]


class UnitSum(Body):
    """Usage in one unit, and its part of the cost."""

    unit: str
    quantity: str
    cost_micros: str | None


class Bucket(Body):
    key: str | None
    currency: str | None
    attempts: int
    dispatched: int
    successes: int
    failures: int
    pending: int
    uncertain: int
    unknown_usage: int
    priced: int
    covered: int
    input_tokens: str | None
    output_tokens: str | None
    cost_micros: str | None
    estimate_status: EstimateStatus
    units: list[UnitSum]


class Legacy(Body):
    calls: int
    input_tokens: str


class Report(Body):
    start: str
    end: str
    tracking_start: str
    partial: bool
    legacy: Legacy
    buckets: list[Bucket]
    retrospective: list[Retrospective]


class NextKeys(Body):
    after: str


class Breakdown(Report):
    next: NextKeys | None


def _bucket(t: Tally, units: list[UnitTally]) -> Bucket:
    sums = (t.input_tokens, t.output_tokens, t.cost_micros)
    input_tokens, output_tokens, cost = map(micros_text, sums)
    return Bucket(
        "summary" if t.key is None else key_text(t.key) or None,
        t.currency or None,
        *(t.attempts, t.dispatched, t.successes, t.failures, t.pending, t.uncertain),
        *(t.unknown_usage, t.priced, t.covered),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost_micros=cost,
        estimate_status=t.status,
        units=[UnitSum(u.unit.name, u.quantity, micros_text(u.cost_micros)) for u in units],
    )


def legacy_totals(guild_id: str, selection: Selection) -> Legacy:
    """Filters do not apply: legacy days have no model, key or outcome."""
    start, end = selection.days()
    days = LegacyDay.objects.of(guild_id).filter(day__gte=start, day__lt=end)
    sums = days.aggregate(all_calls=Sum("calls"), tokens=ExactSum("input_tokens"))
    return Legacy(int(sums["all_calls"] or 0), str(sums["tokens"] or 0))


def is_covered(guild_id: str, selection: Selection) -> bool:
    uncovered = Q(covered=False) if selection.correlation_id else Q(covered__lt=F("attempts"))
    return not selection.rows(guild_id).filter(uncovered).exists()


def report(guild: Guild, selection: Selection, group: Group) -> Report:
    with snapshot():
        return _report(guild, selection, group, EVERYTHING)


def breakdown(
    guild: Guild, selection: Selection, group: Group, after: str | None, limit: int
) -> Breakdown:
    """The buckets of `limit` keys. All else describes the whole selection."""
    with snapshot():
        only, following = _page_of_keys(selection.rows(guild.id), group, after, limit)
        return Breakdown(**asdict(_report(guild, selection, group, only)), next=following)


def _page_of_keys(
    rows: QuerySet[Any], group: Group, after: str | None, limit: int
) -> tuple[Q, NextKeys | None]:
    if (column := _column_of(group)) is None:
        if after is not None:
            raise Invalid("group=summary has one page, so it takes no `after`.")
        return EVERYTHING, None
    only = EVERYTHING
    if after is not None:
        shape = {"day": date, "verification": bool}.get(group, str)
        only = Q(**{f"{column}__gt": wire.convert(after, shape, "after")})
    keys = rows.filter(only).values_list(column, flat=True).distinct().order_by(column)
    last_and_next = list(keys[limit - 1 : limit + 1])
    if len(last_and_next) < 2:
        return only, None
    last = last_and_next[0]
    return only & Q(**{f"{column}__lte": last}), NextKeys(key_text(last))


def _report(guild: Guild, selection: Selection, group: Group, only: Q) -> Report:
    start, end = map(clock.midnight, selection.days())
    tallies = tally(selection.rows(guild.id).filter(only), _column_of(group))
    units = unit_tallies(guild.id, selection, _column_of(group), only)
    legacy, tracked_from = legacy_totals(guild.id, selection), tracking_start(guild)
    return Report(
        start=clock.format_time(start),
        end=clock.format_time(end),
        tracking_start=clock.format_time(tracked_from),
        partial=start < tracked_from or legacy.calls > 0 or not is_covered(guild.id, selection),
        legacy=legacy,
        buckets=[_bucket(each, units.get((each.key, each.currency), [])) for each in tallies],
        retrospective=retrospective_estimates(guild.id, selection),
    )
