"""The ledger's side of one model on one day."""

from collections import Counter
from dataclasses import dataclass, field

from attempts.values.completion import PENDING
from pricing.tariff import Tariff
from pricing.units import COMMON, INPUT, OUTPUT
from reports.reconciliation.bills import Bill
from reports.reconciliation.names import TOKEN_KINDS, is_output


@dataclass
class Recorded:
    attempts: int = 0
    # Each attempt whose cost is not whole is in one of these five.
    pending: int = 0
    unknown: int = 0
    half_known: int = 0  # It lacks its input or output count, or its counts are not final.
    unpriced: int = 0
    with_gaps: int = 0  # Its rate lacks a price, or its counts leave something out.
    # Attempts that have each of these.
    with_usage: int = 0
    with_output: int = 0
    # By currency, with "" for attempts that had no rate.
    tokens: dict[str, Counter[str]] = field(default_factory=dict)
    exact: Counter[str] = field(default_factory=Counter)
    micros: Counter[str] = field(default_factory=Counter)
    tariff: Tariff | None = None

    @property
    def all_tokens(self) -> Counter[str]:
        return sum(self.tokens.values(), Counter())

    @property
    def lacks_usage(self) -> bool:
        return bool(self.pending or self.unknown or self.half_known)

    @property
    def lacks_cost(self) -> bool:
        return self.lacks_usage or bool(self.unpriced or self.with_gaps)

    def count_of(self, kind: str) -> int | None:
        is_reported = self.with_output if is_output(kind) else self.with_usage
        return self.all_tokens[kind] or (None if self.lacks_usage and not is_reported else 0)

    def cost_in(self, currency: str) -> int | None:
        is_known = any(self.micros.values()) or not self.lacks_cost
        return self.micros[currency] if is_known else None

    def add(self, currency: str, outcome: str, counts: dict[str, int], bill: Bill) -> None:
        """`counts` are the measures of running totals."""
        self._count_attempts(currency, outcome, counts)
        if not counts["usage_known"]:
            return
        tokens = Counter[str]()
        for unit in TOKEN_KINDS.values():
            kind, count = bill.kind_of(unit), counts[COMMON[unit]]
            tokens[kind or ""] += count
            if unit not in (INPUT, OUTPUT):  # The count of input includes it.
                tokens[bill.kind_of(INPUT) or ""] -= count
        del tokens[""]
        self.tokens.setdefault(currency, Counter()).update(tokens)
        self.exact[currency] += counts["cost_exact"]
        self.micros[currency] += counts["cost_micros"]

    def _count_attempts(self, currency: str, outcome: str, counts: dict[str, int]) -> None:
        self.attempts += counts["dispatched"]
        if outcome in PENDING:
            self.pending += counts["dispatched"]
            return
        uncovered = counts["usage_known"] - counts["covered"]
        lopsided = abs(counts["input_known"] - counts["output_known"])
        half_known = uncovered if outcome == "uncertain" else min(lopsided, uncovered)
        self.unknown += counts["dispatched"] - counts["usage_known"]
        self.half_known += half_known
        if currency:
            self.with_gaps += uncovered - half_known
        else:
            self.unpriced += uncovered - half_known
        self.with_usage += counts["usage_known"]
        self.with_output += counts["output_known"]
