"""Sums of attempts by a column and currency."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Case, Count, F, QuerySet, Sum, When

from attempts.ledger import queries
from attempts.ledger.models import Total
from attempts.ledger.totals import MEASURES
from attempts.values.completion import PENDING
from attempts.values.status import EstimateStatus, estimate_status
from costledger.db.fields import ExactSum
from pricing.money import MILLION, round_to_micros


@dataclass
class Tally:
    """Attempts in one currency, or with none if they had no rate. Unknown sums are None."""

    key: Any
    currency: str
    attempts: int = 0
    dispatched: int = 0
    successes: int = 0
    failures: int = 0
    pending: int = 0
    uncertain: int = 0
    usage_known: int = 0
    priced: int = 0
    covered: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_micros: int | None = None
    cost_exact: int = 0

    def add(self, currency: str, outcome: str, sums: dict[str, int]) -> None:
        attempts = sums["attempts"]
        self.attempts += attempts
        self.dispatched += sums["dispatched"]
        self.successes += attempts * (outcome == "success")
        self.failures += attempts * (outcome == "failure")
        self.uncertain += attempts * (outcome == "uncertain")
        self.pending += attempts * (outcome in PENDING)
        self.usage_known += sums["usage_known"]
        self.priced += attempts * bool(currency)
        self.covered += sums["covered"]
        self.cost_exact += sums["cost_exact"]
        if sums["input_known"]:
            self.input_tokens = (self.input_tokens or 0) + sums["input_tokens"]
        if sums["costed"]:
            self.cost_micros = (self.cost_micros or 0) + sums["cost_micros"]
        if sums["output_known"]:
            self.output_tokens = (self.output_tokens or 0) + sums["output_tokens"]

    @property
    def unknown_usage(self) -> int:
        return self.attempts - self.usage_known

    @property
    def status(self) -> EstimateStatus:
        return estimate_status(
            self.attempts,
            self.priced,
            self.usage_known,
            self.covered,
            has_cost=self.cost_micros is not None,
        )

    @property
    def unrounded_micros(self) -> int | None:
        """The total without each attempt's rounding, where that moves it by over 0.5%."""
        drift = abs((self.cost_micros or 0) * MILLION - self.cost_exact)
        unrounded = round_to_micros(self.cost_exact)
        return (
            unrounded if drift * 200 > self.cost_exact and unrounded != self.cost_micros else None
        )


def dearest_keys(rows: QuerySet[Any], by: str, limit: int) -> set[Any]:
    """The first values of a column by currency, then cost, then attempts. Unpriced ones are last."""
    attempts = Sum("attempts") if rows.model is Total else Count("*")
    groups = rows.values_list(by, "currency").annotate(cost=ExactSum("cost_micros"), count=attempts)
    ranked = groups.order_by(
        Case(When(currency="", then=1), default=0),
        "currency",
        F("cost").desc(nulls_last=True),
        "-count",
        by,
    )
    return {key for key, *_ in ranked[:limit]}


def tally(rows: QuerySet[Any], by: str | None) -> list[Tally]:
    """Sum running totals or attempts by a column and currency, in order of both."""
    tallies: dict[tuple[Any, str], Tally] = {}
    columns = ["currency", "outcome", *([by] if by and by != "outcome" else [])]
    for values, measures in queries.sums(rows, *columns):
        currency, outcome = values[:2]
        key = values[-1] if by else None
        each = tallies.setdefault((key, currency), Tally(key, currency))
        each.add(currency, outcome, dict(zip(MEASURES, measures, strict=True)))
    return sorted(tallies.values(), key=lambda t: (str(t.key), not t.currency, t.currency))
