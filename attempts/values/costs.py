"""What the ledger, `verify`, reports and offline runs all mean by an attempt's cost."""

import math
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, NamedTuple, Self

import msgspec
from msgspec import Meta

from attempts.values.completion import Completion, Part
from attempts.values.gaps import in_words
from costledger.wire import Body
from pricing.lines import Line
from pricing.money import MILLION, round_to_micros, to_decimal_string
from pricing.tariff import Charge, ChargedLine, Tariff
from pricing.units import OUTPUT, Unit
from pricing.usage import Quantity, Usage

NO_RATE = "No rate applied to this model when the call began."
STATED_CURRENCY = "USD"
_UNNAMED_GAP = "The provider bills something that these counts leave out."
_NO_PRICES = Tariff()


class Billing(NamedTuple):
    """How an endpoint bills its output."""

    has_output: bool = True
    free_output: bool = False  # Output is reported, and costs nothing unless a rate says so.
    output_unit: Unit | None = None  # What its output is, and so what a plain price is for.


class Cost(msgspec.Struct, gc=False):
    exact: int | None
    lines: list[ChargedLine]
    gaps: list[str]  # In words. With none, the attempt is covered.
    is_stated: bool = False  # By the provider, and not worked out from a rate.

    @property
    def micros(self) -> int | None:
        return None if self.exact is None else round_to_micros(self.exact)

    @property
    def covered(self) -> bool:
        return not self.gaps


def with_request_fee(completion: Completion, tariff: Tariff | None) -> Completion:
    """A call that failed and reported nothing pays no fee."""
    usage = completion.usage
    if tariff is None or not (usage.is_known or completion.outcome == "success"):
        return completion
    with_fee = tariff.with_request_fee(usage, completion.calls)
    return completion if with_fee is usage else msgspec.structs.replace(completion, usage=with_fee)


def cost_of(
    completion: Completion,
    tariff: Tariff | None,
    currency: str,
    started_at: datetime,
    billing: Billing,
    tariff_of: Callable[[int | None, int | None], Tariff | None] = lambda *_: None,
) -> Cost:
    """Each part is priced on its own, and the sum is rounded once."""
    if currency == STATED_CURRENCY and (stated := completion.final_stated_usd) is not None:
        return _as_stated(completion, stated, started_at)
    own = tariff or _NO_PRICES
    if billing.free_output and tariff and not tariff.prices(OUTPUT):
        own = _with_free_output(tariff)
    if billing.output_unit and tariff:
        own = _with_output_as(tariff, billing.output_unit)
    whole = _charge(completion.usage, completion.waived, own, started_at, billing.has_output)
    for part in completion.parts:
        its_tariff = tariff_of(part.rate_id, part.list_discount) if part.model else own
        _add_part(whole, part, its_tariff, started_at)
    exact = None if whole.exact is None or tariff is None else math.floor(whole.exact)
    gaps = [NO_RATE] if tariff is None else whole.gaps
    if completion.gaps or completion.billed_beyond_usage:
        gaps += map(in_words, completion.gaps) if completion.gaps else [_UNNAMED_GAP]
    if exact is None and not gaps:
        gaps.append("The rate prices none of what was used.")
    return Cost(exact, whole.lines, list(dict.fromkeys(gaps)) if len(gaps) > 1 else gaps)


@lru_cache(maxsize=1024)
def _with_free_output(tariff: Tariff) -> Tariff:
    return Tariff([*tariff.lines, Line(OUTPUT, 0, MILLION)])


@lru_cache(maxsize=1024)
def _with_output_as(tariff: Tariff, unit: Unit) -> Tariff:
    if tariff.prices(unit):
        return tariff
    copies = (
        msgspec.structs.replace(line, unit=unit) for line in tariff.lines if line.unit is OUTPUT
    )
    return Tariff([*tariff.lines, *copies])


def _charge(
    usage: Usage, waived: bool, tariff: Tariff, at: datetime, has_output: bool, calls: int = 1
) -> Charge:
    charge = tariff.charge(usage, at, calls=calls, has_output=has_output)
    if not (waived and usage.is_known):
        return charge
    free = [msgspec.structs.replace(line, price=0, exact=0) for line in charge.lines]
    return Charge(0, free, [])


def _add_part(whole: Charge, part: Part, tariff: Tariff | None, at: datetime) -> None:
    charge = _charge(part.usage, part.waived, tariff or _NO_PRICES, at, True, part.calls)
    whole.lines += [msgspec.structs.replace(line, model=part.model) for line in charge.lines]
    if tariff is None and not part.waived:
        whole.gaps.append(f"{part.model} did part of the work, and has no rate in this currency.")
    else:
        whole.gaps += [f"{part.model}: {gap}" if part.model else gap for gap in charge.gaps]
    if charge.exact:
        whole.exact = (whole.exact or 0) + charge.exact


def _as_stated(completion: Completion, usd: Decimal, at: datetime) -> Cost:
    """The figure includes whatever else was used. Its lines have quantities, and no prices."""
    lines = _NO_PRICES.charge(completion.total_usage, at).lines
    return Cost(int(usd * MILLION * MILLION), lines, [], is_stated=True)


class LineJson(Body, gc=False, omit_defaults=True):
    """A unit's quantity, less those of its parts that have lines of their own."""

    unit: str
    quantity: Quantity
    price: str | None
    per: int
    model: Annotated[str, Meta(description="Only where another model did this work.")] = ""

    @classmethod
    def of(cls, line: ChargedLine) -> Self:
        return cls(line.unit.name, line.quantity, _price_text(line.price), line.per, line.model)


@lru_cache(maxsize=4096)
def _price_text(micros: int | None) -> str | None:
    return None if micros is None else to_decimal_string(micros)
