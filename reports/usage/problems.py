"""What can be wrong with an attempt's cost, as the attempts and the running totals each show it."""

from typing import Any, Literal, NamedTuple

from django.db.models import F, Q

Problem = Literal["unknownUsage", "noRate", "notCovered", "overdue"]


class Sign(NamedTuple):
    label: str
    in_attempts: Q
    in_totals: Q
    at_most: Any = F("attempts")  # Of a running total's attempts.


# A list, because SQLite uses no index for `NOT covered`.
_UNCOVERED = Q(covered__in=[False])
PROBLEMS: dict[Problem, Sign] = {
    "unknownUsage": Sign(
        "Usage unknown",
        _UNCOVERED & Q(cost_micros=None, input_tokens=None, units__isnull=True),
        Q(usage_known__lt=F("attempts")),
        F("attempts") - F("usage_known"),
    ),
    "noRate": Sign("No rate", Q(currency=""), Q(currency="")),
    "notCovered": Sign(
        "Not covered", _UNCOVERED, Q(covered__lt=F("attempts")), F("attempts") - F("covered")
    ),
    "overdue": Sign("Never reported back", Q(outcome="dispatching"), Q(outcome="dispatching")),
}
