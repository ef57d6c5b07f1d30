"""The words that say how much of a cost is known."""

from typing import Literal

from attempts.values.rows import AttemptRow

EstimateStatus = Literal["Estimated", "Partial estimate", "Rate not configured", "Usage unknown"]


def estimate_status(
    attempts: int, priced: int, usage_known: int, covered: int, *, has_cost: bool
) -> EstimateStatus:
    if covered == attempts:
        return "Estimated"
    if has_cost:
        return "Partial estimate"
    return "Usage unknown" if priced and not usage_known else "Rate not configured"


def status_of(attempt: AttemptRow) -> EstimateStatus:
    priced, has_cost = attempt.rate_id is not None, attempt.cost_micros is not None
    return estimate_status(1, priced, attempt.usage_is_known, attempt.covered, has_cost=has_cost)
