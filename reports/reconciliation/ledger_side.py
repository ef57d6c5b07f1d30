"""The ledger's running totals, filed under the names that a bill uses."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import date
from typing import Any

from attempts.ledger.line_totals import read_line_totals
from attempts.ledger.models import LineTotal, Total
from attempts.ledger.queries import sums
from attempts.ledger.totals import MEASURES
from attempts.values.completion import PENDING
from costledger import clock
from guilds.models import HOUSE
from pricing.rates.source import PriceSource
from reports.reconciliation.bills import Bill
from reports.reconciliation.gap import Recorded
from reports.reconciliation.ledger_lines import add_line, summed_lines
from reports.reconciliation.matching import Names

_CACHE_KINDS = ("cache_read", "cache_write", "long_cache_write")


def recorded_cells(
    guild_id: str, provider: str | None, days: Collection[date], bill: Bill, names: Names
) -> tuple[dict[tuple[date, str], Recorded], list[str]]:
    """Also the providers compared. With none named, they are those whose models the bill lists."""
    paid_by_operator = guild_id == HOUSE
    scope: dict[str, Any] = {"operator_paid": paid_by_operator, "day__in": days}
    scope |= {} if paid_by_operator else {"guild_id": guild_id}
    scope |= {} if provider is None else {"provider": provider}
    totals = Total.across_guilds.filter(dispatched__gt=0, **scope)
    groups = list(sums(totals, "provider", "served_model", "model", "day", "currency", "outcome"))
    providers = {values[0] for values, _ in groups if names.of_recorded(*values[1:3])}
    providers = providers or {values[0] for values, _ in groups}
    # A call that got no answer has no answering model. It goes where its model's answers went.
    answered_as = {model: served for (_, served, model, *_), _ in groups if served}

    cells: dict[tuple[date, str], Recorded] = defaultdict(Recorded)
    prices = PriceSource.of(guild_id)
    prices.house.preload(name for (_, served, model, *_), _ in groups for name in (served, model))

    def name_of(served: str, model: str) -> str:
        served = served or answered_as.get(model, "")
        return names.of_recorded(served, model) or served or model

    for (its_provider, served, model, day, currency, outcome), measures in groups:
        if its_provider in providers:
            cell, day_end = cells[day, name_of(served, model)], clock.midnight(day + clock.DAY)
            _add(cell, currency, outcome, dict(zip(MEASURES, measures, strict=True)), bill)
            rates = (prices.rate_for(name, its_provider, day_end) for name in (served, model))
            if rate := next(filter(None, rates), None):
                cell.tariff = rate.tariff
    lines = LineTotal.across_guilds.filter(provider__in=providers, **scope)
    for line in summed_lines(read_line_totals(lines), name_of):
        add_line(cells, line, bill, names)
    return cells, sorted(providers)


def _add(cell: Recorded, currency: str, outcome: str, counts: dict[str, int], bill: Bill) -> None:
    cell.attempts += counts["dispatched"]
    if outcome in PENDING:
        cell.pending += counts["dispatched"]
    else:
        cell.unknown += counts["dispatched"] - counts["usage_known"]
    if not counts["usage_known"]:
        return
    # A cache kind that the bill does not list apart is in its input.
    listed = [kind for kind in _CACHE_KINDS if kind in bill.token_kinds]
    tokens = Counter({kind: counts[f"{kind}_tokens"] for kind in listed})
    if "input" in bill.token_kinds:
        tokens["input"] = counts["input_tokens"] - tokens.total()
    if "output" in bill.token_kinds:
        tokens["output"] = counts["output_tokens"]
    cell.tokens.setdefault(currency, Counter()).update(tokens)
    cell.exact[currency] += counts["cost_exact"]
    cell.micros[currency] += counts["cost_micros"]
