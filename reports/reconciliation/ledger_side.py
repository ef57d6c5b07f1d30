"""The ledger's running totals, filed under the names that a bill uses."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import date

from attempts.ledger.models import Total
from attempts.ledger.queries import sums
from attempts.ledger.totals import MEASURES
from attempts.values.completion import PENDING
from costledger import clock
from guilds.models import HOUSE
from pricing.rates.book import PriceSource
from reports.reconciliation.bills import NO_MODEL, Bill, Cell
from reports.reconciliation.gap import Recorded
from reports.reconciliation.names import family

_CACHE_KINDS = ("cache_read", "cache_write", "long_cache_write")


class Names:
    """Which of the bill's names a model goes under."""

    def __init__(self, bill: Bill) -> None:
        self._counted = {model for (_, model), cell in bill.cells.items() if cell.tokens}
        self._charged = {model for (_, model), cell in bill.cells.items() if cell.amounts}
        self._billed = self._counted | self._charged
        # An export that was not grouped by model can be compared by day only.
        self._is_ungrouped = {NO_MODEL} in (self._counted, self._charged)
        self._families: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._billed):
            self._families[family(name)].append(name)

    def of_billed(self, name: str) -> str:
        """Where usage and costs name a model's versions differently, the versions go together."""
        if self._is_ungrouped:
            return NO_MODEL
        versions = self._families[family(name)]
        counted, charged = (
            self._counted.intersection(versions),
            self._charged.intersection(versions),
        )
        return versions[0] if counted and charged and counted != charged else name

    def of_recorded(self, served: str, requested: str) -> str | None:
        candidates = [name for name in (served, requested) if name]
        exact = [name for name in candidates if name in self._billed]
        related = [names[0] for name in candidates if (names := self._families.get(family(name)))]
        if found := exact or related:
            return self.of_billed(found[0])
        return NO_MODEL if self._is_ungrouped else None


def billed_cells(bill: Bill, names: Names) -> dict[tuple[date, str], Cell]:
    cells: dict[tuple[date, str], Cell] = defaultdict(Cell)
    for (day, model), cell in bill.cells.items():
        cells[day, names.of_billed(model)].include(cell)
    return cells


def recorded_cells(
    guild_id: str, provider: str | None, days: Collection[date], bill: Bill, names: Names
) -> tuple[dict[tuple[date, str], Recorded], list[str]]:
    """Also the providers compared. With none named, they are those whose models the bill lists."""
    account = Total.across_guilds.all() if guild_id == HOUSE else Total.objects.of(guild_id)
    totals = account.filter(operator_paid=guild_id == HOUSE, day__in=days, dispatched__gt=0)
    if provider is not None:
        totals = totals.filter(provider=provider)
    groups = list(sums(totals, "provider", "served_model", "model", "day", "currency", "outcome"))
    providers = {values[0] for values, _ in groups if names.of_recorded(*values[1:3])}
    providers = providers or {values[0] for values, _ in groups}
    # A call that got no answer has no answering model. It goes where its model's answers went.
    answered_as = {model: served for (_, served, model, *_), _ in groups if served}

    cells: dict[tuple[date, str], Recorded] = defaultdict(Recorded)
    prices = PriceSource.of(guild_id)
    for (its_provider, served, model, day, currency, outcome), measures in groups:
        if its_provider in providers:
            served = served or answered_as.get(model, "")
            cell = cells[day, names.of_recorded(served, model) or served or model]
            _add(cell, currency, outcome, dict(zip(MEASURES, measures, strict=True)), bill)
            if rate := prices.rate_for(model, its_provider, clock.midnight(day + clock.DAY)):
                cell.prices = rate.tariff.base
    return cells, sorted(providers)


def _add(cell: Recorded, currency: str, outcome: str, counts: dict[str, int], bill: Bill) -> None:
    cell.attempts += counts["dispatched"]
    if outcome in PENDING:
        cell.pending += counts["dispatched"]
    else:
        cell.unknown += counts["dispatched"] - counts["input_known"]
    if not counts["input_known"]:
        return
    # A cache kind that the bill does not list apart is in its input.
    listed = [kind for kind in _CACHE_KINDS if kind in bill.token_kinds]
    tokens = Counter({kind: counts[f"{kind}_tokens"] for kind in listed})
    tokens["input"] = counts["input_tokens"] - tokens.total()
    if "output" in bill.token_kinds:
        tokens["output"] = counts["output_tokens"]
    cell.tokens.setdefault(currency, Counter()).update(tokens)
    cell.exact[currency] += counts["cost_exact"]
    cell.micros[currency] += counts["cost_micros"]
