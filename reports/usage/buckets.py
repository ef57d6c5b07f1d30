"""Sums for each group and currency. They come from running totals, so size does not slow them."""

from collections import defaultdict
from datetime import date
from typing import Any, Literal

from django.db.models import F, Q, QuerySet, Sum
from msgspec.structs import asdict

from attempts.ledger.models import LegacyDay
from attempts.ledger.tallies import Tally, dearest_keys, tally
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
from reports.usage.selection import Selection
from reports.usage.units import EVERYTHING, UnitTally, unit_tallies

Group = Literal[
    "summary",
    "day",
    "model",
    "provider",
    "purpose",
    "verification",
    "outcome",
    "key",
    "task",
    "analysisKind",
]
_NAMED_BY_CALLERS = ("model", "provider", "task")  # So there may be any number of them.


def dearest_first(tallies: list[Tally]) -> list[Tally]:
    """For a page. A key's unpriced attempts join its one priced row, and make that partial."""
    by_key: dict[Any, list[Tally]] = defaultdict(list)
    for each in tallies:
        by_key[each.key].append(each)
    for rows in by_key.values():
        if len(rows) == 2 and not rows[1].currency:
            rows[0].attempts += rows.pop().attempts
    folded = [each for rows in by_key.values() for each in rows]
    return sorted(
        folded, key=lambda t: (not t.currency, t.currency, -(t.cost_micros or 0), -t.attempts)
    )


def _column_of(group: Group) -> str | None:
    return {"summary": None, "analysisKind": "analysis_kind"}.get(group, group)


def _rows(guild_id: str, selection: Selection) -> QuerySet[Any]:
    return selection.attempts(guild_id) if selection.correlation_id else selection.totals(guild_id)


def tallies_for(
    guild_id: str, selection: Selection, group: Group, only: Q = EVERYTHING
) -> list[Tally]:
    return tally(_rows(guild_id, selection).filter(only), _column_of(group))


def dearest_tallies(
    guild_id: str, selection: Selection, group: Group, max_keys: int
) -> tuple[list[Tally], int]:
    """For a page: the tallies of the dearest keys, and how many keys are left out."""
    column, rows = _column_of(group) or "guild_id", _rows(guild_id, selection)
    keys = rows.values(column).distinct().count() if group in _NAMED_BY_CALLERS else 0
    if keys <= max_keys:
        return dearest_first(tallies_for(guild_id, selection, group)), 0
    dearest = dearest_keys(rows, column, max_keys)
    tallies = tallies_for(guild_id, selection, group, Q(**{f"{column}__in": dearest}))
    return dearest_first(tallies), keys - len(dearest)


class UnitSum(Body):
    """Usage in a unit other than the common tokens. Its cost is part of the bucket's."""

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


def key_text(key: Any) -> str:
    """A group's key, as a filter takes it."""
    return str(key).lower() if isinstance(key, bool) else str(key)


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


def _is_covered(guild_id: str, selection: Selection) -> bool:
    uncovered = Q(covered=False) if selection.correlation_id else Q(covered__lt=F("attempts"))
    return not _rows(guild_id, selection).filter(uncovered).exists()


def report(guild: Guild, selection: Selection, group: Group) -> Report:
    with snapshot():
        return _report(guild, selection, group, EVERYTHING)


def breakdown(
    guild: Guild, selection: Selection, group: Group, after: str | None, limit: int
) -> Breakdown:
    """The buckets of `limit` keys. All else describes the whole selection."""
    with snapshot():
        only, following = _page_of_keys(_rows(guild.id, selection), group, after, limit)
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
    tallies = tallies_for(guild.id, selection, group, only)
    units = unit_tallies(guild.id, selection, _column_of(group), only)
    legacy, tracked_from = legacy_totals(guild.id, selection), tracking_start(guild)
    return Report(
        start=clock.format_time(start),
        end=clock.format_time(end),
        tracking_start=clock.format_time(tracked_from),
        partial=start < tracked_from or legacy.calls > 0 or not _is_covered(guild.id, selection),
        legacy=legacy,
        buckets=[_bucket(each, units.get((each.key, each.currency), [])) for each in tallies],
        retrospective=retrospective_estimates(guild.id, selection),
    )
