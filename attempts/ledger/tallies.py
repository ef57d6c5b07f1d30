"""Sums of attempts by a column and currency."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from attempts.ledger import queries
from attempts.values.completion import PENDING
from attempts.values.status import EstimateStatus, estimate_status
from pricing.money import MILLION, round_to_micros

# SQLite adds large numbers in Python, so a report asks for no more sums than it shows.
COSTS = ("attempts", "usage_known", "covered", "costed", "cost_micros")
COSTS_AND_TOKENS = (*COSTS, "input_known", "input_tokens", "output_known", "output_tokens")
_ALL = (*COSTS_AND_TOKENS, "dispatched", "cost_exact")


def known_sum(*values: int | None) -> int | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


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
    costed: int = 0
    input_known: int = 0
    output_known: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_micros: int | None = None
    cost_exact: int = 0

    def add(self, currency: str, outcome: str, sums: Counter[str]) -> None:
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
        self.costed += sums["costed"]
        self.input_known += sums["input_known"]
        self.output_known += sums["output_known"]
        self.cost_exact += sums["cost_exact"]
        if sums["input_known"]:
            self.input_tokens = (self.input_tokens or 0) + sums["input_tokens"]
        if sums["costed"]:
            self.cost_micros = (self.cost_micros or 0) + sums["cost_micros"]
        if sums["output_known"]:
            self.output_tokens = (self.output_tokens or 0) + sums["output_tokens"]

    def plus(self, other: "Tally") -> "Tally":
        """With attempts of the same currency, or that had no rate."""
        sums: dict[str, Any] = {
            name: known_sum(getattr(self, name), getattr(other, name))
            for name in vars(self).keys() - {"key", "currency"}
        }
        return Tally(self.key, self.currency or other.currency, **sums)

    @property
    def unknown_usage(self) -> int:
        return self.attempts - self.usage_known

    @property
    def unknown_output(self) -> int:
        """A covered call with no output count, such as an embedding, has none to count."""
        uncounted = min(self.input_known - self.output_known, self.usage_known - self.covered)
        return self.unknown_usage + max(uncounted, 0)

    @property
    def unpriced(self) -> int:
        return self.attempts - self.priced

    @property
    def uncovered(self) -> int:
        return self.attempts - self.covered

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


def tally(rows: QuerySet[Any], by: str | None) -> list[Tally]:
    """Sum running totals or attempts by a column and currency, in order of both."""
    found = tally_by([rows], "currency", *([by] if by else []), of=_ALL)
    for (_, *key), each in found.items():
        each.key = key[0] if by else None
    return sorted(found.values(), key=lambda t: (str(t.key), not t.currency, t.currency))


def tally_by(
    sources: Iterable[QuerySet[Any]], *by: str, of: Sequence[str] = COSTS
) -> dict[tuple[Any, ...], Tally]:
    """Unless `by` has the currency, the rows must be in one, or have had no rate."""
    tallies: dict[tuple[Any, ...], Tally] = {}
    columns = list(dict.fromkeys(("currency", "outcome", *by)))
    places = [columns.index(column) for column in by]
    for rows in sources:
        for values, measures in queries.sums(rows, *columns, of=of):
            key, (currency, outcome) = tuple(values[place] for place in places), values[:2]
            each = tallies.get(key) or tallies.setdefault(key, Tally(key[-1] if by else None, ""))
            each.currency = each.currency or currency
            each.add(currency, outcome, Counter(dict(zip(of, measures, strict=True))))
    return tallies
