"""Splits the gap between what was billed and what was recorded, for one model on one day."""

from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from pricing.money import MILLION, round_to_micros
from pricing.tariff import Exact, Tariff
from reports.reconciliation.bills import Cell
from reports.reconciliation.names import KINDS

Cause = Literal[
    "unpriced",
    "otherCurrency",
    "price",
    "rounding",
    "unseenModel",
    "unrecordedTraffic",
    "notOnBill",
    "unexplained",
]
MEANINGS: dict[Cause, str] = {
    "unpriced": "Attempts that had no rate",
    "otherCurrency": "Attempts priced in another currency",
    "price": "A price that differs from the bill's",
    "rounding": "Rounding",
    "unseenModel": "Models that the ledger never saw",
    "unrecordedTraffic": "Traffic that did not go through the ledger",
    "notOnBill": "Recorded, but not on the bill",
    "unexplained": "Unexplained",
}
HALF_A_CENT = MILLION * MILLION // 200


@dataclass
class Recorded:
    """The ledger's side of one model on one day."""

    attempts: int = 0
    unknown: int = 0
    pending: int = 0
    # By currency, with "" for attempts that had no rate.
    tokens: dict[str, Counter[str]] = field(default_factory=dict)
    exact: Counter[str] = field(default_factory=Counter)
    micros: Counter[str] = field(default_factory=Counter)
    tariff: Tariff | None = None

    @property
    def all_tokens(self) -> Counter[str]:
        return sum(self.tokens.values(), Counter())


def split(
    billed: Cell, recorded: Recorded, currency: str, *, model_was_seen: bool
) -> Counter[Cause]:
    """The causes in micros. They add up to the gap exactly, as `rounding` takes what is left."""
    amount = billed.amounts.total()
    causes = _causes(billed, recorded, currency, model_was_seen)
    rest = amount - recorded.exact[currency] - sum(causes.values(), Fraction(0))
    if abs(rest) > billed.rows_rounded_to_cents * HALF_A_CENT:
        # With no attempt in doubt, tokens that the ledger lacks can only have gone around it.
        bypassed = rest > 0 and bool(billed.tokens) and not (recorded.unknown or recorded.pending)
        causes["unrecordedTraffic" if bypassed else "unexplained"] = rest
    lines = Counter({cause: round_to_micros(round(part)) for cause, part in causes.items()})
    lines["rounding"] = round_to_micros(amount) - recorded.micros[currency] - lines.total()
    return lines


def _causes(
    billed: Cell, recorded: Recorded, currency: str, model_was_seen: bool
) -> dict[Cause, Fraction]:
    amount, exact = Fraction(billed.amounts.total()), recorded.exact[currency]
    if not model_was_seen:
        return {"unseenModel": amount}
    if not (billed.amounts or billed.tokens):
        return {"notOnBill": Fraction(-exact)}
    causes: dict[Cause, Fraction] = {}
    for its_currency, tokens in recorded.tokens.items():
        cause: Cause = "otherCurrency" if its_currency else "unpriced"
        if billed.tokens and billed.amounts:
            worth = _at_billed_prices(tokens, billed, recorded.tariff)
            if its_currency != currency:
                causes[cause] = causes.get(cause, Fraction(0)) + worth
            elif abs(worth - exact) > billed.rows_rounded_to_cents * HALF_A_CENT:
                causes["price"] = worth - exact
        elif (
            its_currency != currency
            and len(recorded.tokens) == 1
            and not (recorded.unknown or recorded.pending)
        ):
            causes[cause] = amount
    return causes


def _at_billed_prices(tokens: Counter[str], billed: Cell, tariff: Tariff | None) -> Fraction:
    """What the bill's own prices make of these tokens."""

    def weigh(counts: Counter[str]) -> Exact:
        """Where the bill gives one amount for all kinds, our rate says how they compare."""
        if tariff is None or not any(_our_price(kind, tariff) for kind in billed.tokens):
            return counts.total()
        return sum(count * _our_price(kind, tariff) for kind, count in counts.items())

    worth = Fraction(0)
    for kind, amount in billed.amounts.items():
        if billed.tokens[kind]:
            worth += Fraction(amount * tokens[kind], billed.tokens[kind])
        elif weigh(billed.tokens):
            worth += Fraction(amount * weigh(tokens), weigh(billed.tokens))
    return worth


def _our_price(kind: str, tariff: Tariff) -> Exact:
    prices = map(tariff.usual_price, (KINDS[kind], *KINDS[kind].wholes))
    return next((price for price in prices if price is not None), 0)
