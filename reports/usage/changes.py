"""What moved the cost since the period before: more calls, larger calls, or a different price."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from django.db.models import Case, Q, Sum, When
from django.db.models.functions import Abs

from guilds.models import Guild
from pricing.money import MILLION
from pricing.units import CACHE_READ, CACHE_WRITE, INPUT
from reports.usage.periods import Period, Spend, is_slight, period_before
from reports.usage.rankings import roughly
from reports.usage.selection import COLUMNS, Dimension, Selection
from reports.usage.unit_costs import UnitCosts, unit_costs_by

# Whole days choose these, and the exact change then ranks them.
CANDIDATES = 200


class Causes(NamedTuple):
    """In micros. They add up to the change."""

    calls: int
    size: int
    price: int


@dataclass
class Change:
    key: Any
    before: Spend
    after: Spend
    is_comparable: bool = False
    causes: Causes | None = None

    @property
    def micros(self) -> int:
        return round(self.after.micros) - round(self.before.micros)

    @property
    def percent(self) -> int | None:
        before = round(self.before.micros)
        return round(Fraction(100 * self.micros, before)) if before and self.is_comparable else None

    @property
    def is_partial(self) -> bool:
        return bool(self.before.uncovered or self.after.uncovered)

    @property
    def is_mostly_covered(self) -> bool:
        return all(is_slight(each.uncovered, each.attempts) for each in (self.before, self.after))


@dataclass
class Changes:
    earlier: Period
    total: Change
    rows: list[Change]  # The largest change first, and those that cannot be compared last.


def changes(guild: Guild, selection: Selection, group: Dimension, limit: int) -> Changes | None:
    """The selection must be in one currency. None if there is no period to compare it with."""
    if (earlier := period_before(guild, selection)) is None:
        return None
    column, later = COLUMNS[group], Period(guild.id, selection)
    total = Change(None, earlier.spend(), later.spend())
    rows = _movers(guild.id, earlier, later, column)
    total.is_comparable = total.is_mostly_covered
    if total.is_comparable and total.is_partial:
        models = rows if group == "model" else _movers(guild.id, earlier, later, "model")
        total.is_comparable = not _hides_a_dear_model(total, models)
    for row in rows:
        is_tolerated = row.is_mostly_covered and (total.is_comparable or group == "model")
        row.is_comparable = is_tolerated or not row.is_partial
    rows = [row for row in rows if row.micros or not row.is_comparable]
    rows = sorted(rows, key=lambda row: (not row.is_comparable, -abs(row.micros)))[:limit]
    priced = Q(**{f"{column}__in": [row.key for row in rows]}) & ~Q(currency="")
    then, now = (unit_costs_by(guild.id, p.selection, column, priced) for p in (earlier, later))
    for row in rows:
        if row.is_comparable:
            row.causes = _causes(row, then.get(row.key), now.get(row.key))
    return Changes(earlier, total, rows)


def _movers(guild_id: str, earlier: Period, later: Period, column: str) -> list[Change]:
    both = later.selection.between(earlier.start, later.end).totals(guild_id)
    sign = Case(When(day__lt=later.start, then=-1.0), default=1.0)
    moves = both.values_list(column).annotate(move=Abs(Sum(roughly("cost_micros") * sign)))
    keys = [key for key, _ in moves.order_by("-move", column)[:CANDIDATES]]
    before, after = (p.spend_by(column, Q(**{f"{column}__in": keys})) for p in (earlier, later))
    return [Change(key, before[key], after[key]) for key in keys]


def _hides_a_dear_model(total: Change, models: list[Change]) -> bool:
    """A few unknown calls are much of the cost, if they are all those of the dearest model."""
    doubtful = sum(abs(model.micros) for model in models if not model.is_mostly_covered)
    return not is_slight(doubtful, max(total.before.micros, total.after.micros))


def _causes(change: Change, then: UnitCosts | None, now: UnitCosts | None) -> Causes:
    """More calls at the old mean cost; then their new size at the old prices; then the prices."""
    before, after = change.before, change.after
    if not (then and now and before.costed and after.costed):
        return Causes(change.micros, 0, 0)
    at_old_mean = Fraction(before.micros * after.costed, before.costed)
    calls = round(at_old_mean - before.micros)
    price = round((now.exact - _at_old_prices(then, now)) / MILLION)
    return Causes(calls, change.micros - calls - price, price)


def _at_old_prices(then: UnitCosts, now: UnitCosts) -> Fraction:
    """A unit that was not used before makes calls larger, so it keeps its cost."""
    old, exact = _parts(then), Fraction()
    for name, (quantity, cost) in _parts(now).items():
        old_quantity, old_cost = old.get(name, (0, 0))
        exact += Fraction(quantity * old_cost, old_quantity) if old_quantity else cost
    return exact


def _parts(costs: UnitCosts) -> dict[str, tuple[int, int]]:
    """Quantities and their costs. Cached input is input, so a cache that misses is a higher price."""
    parts = {"": (costs.input_tokens + costs.output_tokens, costs.undivided_exact)}
    for each in costs.units:
        name = INPUT.name if each.unit in (CACHE_READ, CACHE_WRITE) else each.unit.name
        quantity, exact = parts.get(name, (0, 0))
        parts[name] = (quantity + each.thousandths, exact + (each.exact or 0))
    return parts
