"""The ledger's running totals, filed under the names that a bill uses."""

from collections import defaultdict
from collections.abc import Collection
from datetime import date

from attempts.ledger.line_totals import read_line_totals
from attempts.ledger.models import LineTotal, Total
from attempts.ledger.queries import sums
from attempts.ledger.totals import MEASURES
from costledger import clock
from pricing.rates.source import PriceSource
from reports.reconciliation import accounts
from reports.reconciliation.accounts import Source
from reports.reconciliation.bills import Bill
from reports.reconciliation.ledger_lines import add_line, summed_lines
from reports.reconciliation.matching import Names
from reports.reconciliation.recorded import Recorded


def recorded_cells(
    guild_id: str, named: set[Source] | None, days: Collection[date], bill: Bill, names: Names
) -> tuple[dict[tuple[date, str], Recorded], list[str]]:
    """Also the providers compared. With no sources named, the bill decides."""
    scope = {"day__in": days, **accounts.paid_by(guild_id)}
    totals = Total.across_guilds.filter(dispatched__gt=0, **scope)
    groups = list(sums(totals, *Source._fields, "day", "currency", "outcome"))
    sources = {Source(*values[:3]) for values, _ in groups}
    sources = accounts.of_bill(bill, names, sources) if named is None else sources & named
    # A call that got no answer has no answering model. It goes where its model's answers went.
    answered_as = {model: served for _, served, model in sorted(sources) if served}

    cells: dict[tuple[date, str], Recorded] = defaultdict(Recorded)
    prices = PriceSource.of(guild_id)
    prices.house.preload(name for _, served, model in sources for name in (served, model))

    def name_of(served: str, model: str) -> str:
        served = served or answered_as.get(model, "")
        return names.of_recorded(served, model) or served or model

    for (provider, served, model, day, currency, outcome), measures in groups:
        if (provider, served, model) in sources:
            cell, day_end = cells[day, name_of(served, model)], clock.midnight(day + clock.DAY)
            cell.add(currency, outcome, dict(zip(MEASURES, measures, strict=True)), bill)
            rates = (prices.rate_for(name, provider, day_end) for name in (served, model))
            if rate := next(filter(None, rates), None):
                cell.tariff = rate.tariff
    providers = sorted({each.provider for each in sources})
    rows = read_line_totals(LineTotal.across_guilds.filter(provider__in=providers, **scope))
    ours = [row for row in rows if (row.provider, row.served_model, row.model) in sources]
    for line in summed_lines(ours, name_of):
        add_line(cells, line, bill, names)
    return cells, providers
