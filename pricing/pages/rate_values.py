"""A rate as its form's values, and how two people's edits of them combine."""

from datetime import datetime
from typing import Any

import msgspec

from pricing.models import Rate
from pricing.pages.shown import with_common_prices_apart
from pricing.rates.shapes import SHORT_FIELDS, Prices, RateLine, RateTerms, When
from pricing.rates.timeline import Timeline
from pricing.units import UNITS

# By a field's name, or for a line, by its unit and conditions.
Values = dict[str | tuple[Any, ...], Any]


def values_of(rate: Rate | RateTerms) -> Values:
    written = rate.written if isinstance(rate, Rate) else Prices(**rate.price_fields())
    prices = with_common_prices_apart(written)
    values: Values = {"currency": rate.currency, "max_output_tokens": rate.max_output_tokens}
    values |= {name: getattr(prices, name) for name in SHORT_FIELDS.values()}
    if prices.tier:
        values |= {f"tier_{name}": v for name, v in msgspec.structs.asdict(prices.tier).items()}
    for line in prices.lines:
        values[line.unit, line.conditions()] = _row_of(line)
    return values


def _row_of(line: RateLine) -> dict[str, Any]:
    per = None if line.per == UNITS[line.unit].per else line.per
    when = msgspec.structs.asdict(line.when or When())
    return {"unit": line.unit, "price": line.price, "per": per, "above": line.above, **when}


def when_and_why(start: datetime | None, note: str) -> Values:
    return {"effective_at": start and f"{start:%Y-%m-%dT%H:%M}", "note": note}


def shown_values(source: Rate | None, edited: Rate | None) -> Values:
    """The prices of `source`. Only a revision that is being edited lends its time and note too."""
    prices: Values = values_of(source) if source else {"currency": "USD"}
    if edited:
        return prices | when_and_why(edited.effective_at, edited.note)
    return prices | when_and_why(None, "")


def fixed_values(
    model: str, provider: str, own: Timeline, source: Rate | None, edited: Rate | None
) -> Values:
    return {
        "model": model,
        "provider": provider,
        "seen": own.version,
        "filled_from": source and source.pk,
        "replacing": edited and edited.revision,
    }


def merged(base: Values, mine: Values, theirs: Values) -> Values:
    """Mine where I changed what I was shown, and theirs everywhere else."""
    return {
        key: (theirs if mine.get(key) == base.get(key) else mine).get(key) for key in theirs | mine
    }
