"""How much is known of the calls behind the report, which the hourly totals do not say."""

from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from typing import Self

from attempts.ledger.models import Total
from attempts.ledger.queries import sums
from attempts.ledger.totals import MEASURES
from attempts.values.reservation import STUDENT_ROLES


@dataclass
class Coverage:
    # Calls whose whole cost is not known in the report's currency.
    uncosted_student_calls: int = 0
    uncosted_teacher_calls: int = 0
    student_successes: int = 0
    with_input_count: int = 0
    with_output_count: int = 0

    @classmethod
    def of(cls, guild_id: str, start: date, currency: str) -> Self:
        coverage = cls()
        totals = Total.objects.of(guild_id).filter(day__gte=start).exclude(role="")
        groups = sums(totals, "role", "settled", "outcome", "currency")
        for (role, settled, outcome, its_currency), measures in groups:
            counts = dict(zip(MEASURES, measures, strict=True))
            uncosted = counts["dispatched"] - (counts["covered"] if its_currency == currency else 0)
            if role not in STUDENT_ROLES or not settled:  # An unsettled call is teacher spend.
                coverage.uncosted_teacher_calls += uncosted
                continue
            coverage.uncosted_student_calls += uncosted
            if outcome == "success" and its_currency in ("", currency):
                coverage.student_successes += counts["attempts"]
                coverage.with_input_count += counts["input_known"]
                coverage.with_output_count += counts["output_known"]
        return coverage


def for_all(known_sum: int, known: int, everyone: int) -> Fraction | None:
    """The sum over everyone, taking those that are unknown to be like the rest."""
    if known == everyone:
        return Fraction(known_sum)
    return Fraction(known_sum * everyone, known) if known else None
