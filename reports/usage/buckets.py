"""Sums for each group and currency. They come from running totals, so size does not slow them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

from django.db.models import Sum

from attempts.ledger.models import LegacyDay
from attempts.ledger.tallies import Tally, tally
from attempts.ledger.tracking import tracking_start
from attempts.values.status import EstimateStatus
from costledger import clock
from costledger.db.fields import ExactSum
from costledger.wire import Body
from guilds.models import Guild
from pricing.money import micros_text
from reports.usage.retrospective import Retrospective, retrospective_estimates
from reports.usage.selection import Selection
from reports.usage.units import UnitTally, unit_tallies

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


def tallies_for(guild_id: str, selection: Selection, group: Group) -> list[Tally]:
    rows = selection.attempts if selection.correlation_id else selection.totals
    return tally(rows(guild_id), _column_of(group))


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


def is_covered(tallies: Iterable[Tally]) -> bool:
    return all(each.covered == each.attempts for each in tallies)


def report(guild: Guild, selection: Selection, group: Group) -> Report:
    start, end = map(clock.midnight, selection.days())
    tallies = tallies_for(guild.id, selection, group)
    units = unit_tallies(guild.id, selection, _column_of(group))
    legacy, tracked_from = legacy_totals(guild.id, selection), tracking_start(guild)
    return Report(
        start=clock.format_time(start),
        end=clock.format_time(end),
        tracking_start=clock.format_time(tracked_from),
        partial=not is_covered(tallies) or start < tracked_from or legacy.calls > 0,
        legacy=legacy,
        buckets=[_bucket(each, units.get((each.key, each.currency), [])) for each in tallies],
        retrospective=retrospective_estimates(guild.id, selection),
    )
