"""Splits the gap between what was billed and what was recorded, for one model on one day."""

from collections import Counter
from fractions import Fraction
from typing import Literal

from pricing.money import MILLION, round_to_micros
from pricing.tariff import Exact, Tariff
from reports.reconciliation.bills import Cell
from reports.reconciliation.names import KINDS, OTHER_KINDS
from reports.reconciliation.recorded import Recorded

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
    "unpriced": "Usage that had no rate",
    "otherCurrency": "Attempts priced in another currency",
    "price": "A price that differs from the bill's",
    "rounding": "Rounding",
    "unseenModel": "Models that the ledger never saw",
    "unrecordedTraffic": "Traffic that did not go through the ledger",
    "notOnBill": "Recorded, but not on the bill",
    "unexplained": "Unexplained",
}
HALF_A_CENT = MILLION * MILLION // 200


def split(
    billed: Cell, recorded: Recorded, currency: str, *, model_was_seen: bool
) -> Counter[Cause]:
    """The causes in micros. They add up to the gap exactly, as `rounding` takes what is left."""
    amount = billed.amounts.total()
    causes = _causes(billed, recorded, currency, model_was_seen)
    rest = amount - recorded.exact[currency] - sum(causes.values(), Fraction(0))
    if abs(rest) > billed.rows_rounded_to_cents * HALF_A_CENT:
        bypassed = rest > 0 and _went_around(billed, recorded)
        causes["unrecordedTraffic" if bypassed else "unexplained"] = rest
    lines = Counter({cause: round_to_micros(round(part)) for cause, part in causes.items()})
    lines["rounding"] = round_to_micros(amount) - recorded.micros[currency] - lines.total()
    return lines


def _went_around(billed: Cell, recorded: Recorded) -> bool:
    """With no attempt in doubt, usage that the ledger lacks can only have gone around it."""
    if recorded.lacks_usage or recorded.with_gaps:
        return False
    extra = Counter(billed.tokens)
    extra.subtract(recorded.all_tokens)
    # Tokens that are only filed under another kind are no more traffic.
    tokens = sum(count for kind, count in extra.items() if kind not in OTHER_KINDS)
    return tokens > 0 or any(extra[kind] > 0 for kind in OTHER_KINDS)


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
                unpriced = max(
                    min(_with_no_price(tokens, billed, recorded), worth - exact), Fraction(0)
                )
                causes["unpriced"] = causes.get("unpriced", Fraction(0)) + unpriced
                causes["price"] = worth - exact - unpriced
        elif len(recorded.tokens) == 1 and not (recorded.unknown or recorded.pending):
            if its_currency != currency:
                causes[cause] = amount
            elif recorded.with_gaps and not (exact or recorded.half_known):
                causes["unpriced"] = amount
    return causes


def _with_no_price(tokens: Counter[str], billed: Cell, recorded: Recorded) -> Fraction:
    """The most that the kinds which our rate leaves unpriced can be worth on the bill."""
    tariff = recorded.tariff
    lacking = {kind for kind in +tokens if tariff is None or not _is_priced(kind, tariff)}
    if not (lacking and recorded.with_gaps):
        return Fraction(0)
    amounts = {k: n for k, n in billed.amounts.items() if k in lacking or not billed.tokens[k]}
    return _at_billed_prices(tokens, Cell(billed.tokens, Counter(amounts)), tariff)


def _is_priced(kind: str, tariff: Tariff) -> bool:
    return tariff.prices(KINDS[kind]) or not KINDS[kind].needs_own_price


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
