"""A revision as the pages lay it out."""

import msgspec

from pricing.catalogue.updating import EVER_SINCE
from pricing.models import Rate
from pricing.rates.discounts import percent_text
from pricing.rates.shapes import SHORT_FIELDS, Prices
from pricing.units import UNITS


class ShownRate:
    """A common price goes in its own column or field, even if it was written as a line."""

    def __init__(self, rate: Rate) -> None:
        self.rate = rate
        self.prices = with_common_prices_apart(rate.written)
        self.discount = percent_text(rate.list_discount) if rate.list_discount else ""
        self.has_always_applied = rate.is_list and rate.effective_at == EVER_SINCE


def with_common_prices_apart(written: Prices) -> Prices:
    if written.tier:  # It must repeat each common price, so moving a line would open a gap.
        return written
    common, others = {}, []
    for line in written.lines:
        unit = UNITS[line.unit]
        if unit in SHORT_FIELDS and line.per == unit.per and not line.conditions():
            common[SHORT_FIELDS[unit]] = line.price
        else:
            others.append(line)
    if not (others or written.per_million or "per_million" in common):
        return written  # The form wants an input price or a line.
    return msgspec.structs.replace(written, lines=others, **common)
