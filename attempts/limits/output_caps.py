"""Which cap on its output lets a request that has none fit its budgets."""

from collections.abc import Sequence
from typing import NamedTuple

from attempts.limits.worst_case import Price, WorstCase

USEFUL_REPLY_TOKENS = 256


class Room(NamedTuple):
    """In one budget."""

    free: int
    held: int
    is_secret: bool  # From the caller, as the deployment's figures are.

    @property
    def share(self) -> int:
        """All that is free, and less the more is held: a burst of calls must each get some."""
        return max(self.free, 0) ** 2 // max(self.free + self.held, 1)


def cap_to_add(
    worst_case: WorstCase, price: Price, rooms: Sequence[Room], may_cap: bool
) -> int | None:
    """At least that of a useful reply, even if that does not fit."""
    bounds = worst_case.bounds
    if not (rooms and bounds and bounds.takes_cap and price.each_output):
        return None
    if not (bounds.uncapped and may_cap):
        return bounds.misnamed_cap
    share = min(room.share for room in rooms)
    if price.micros(worst_case.output_tokens) <= share:
        return None
    half = price.output_within(share) // 2 // bounds.choices
    accepted = worst_case.output_size.accepted
    return max(min(half, accepted), min(USEFUL_REPLY_TOKENS, accepted) + bounds.thinking_budget)


def advice(worst_case: WorstCase, price: Price, rooms: Sequence[Room]) -> str:
    """For the refusal of a call whose own cap, or lack of one, is what does not fit."""
    bounds = worst_case.bounds
    if not (price.each_output and worst_case.output_tokens) or (
        bounds and bounds.service_tier == "batch"
    ):
        return " Give each request a cap on its output." if bounds and bounds.uncapped else ""
    if min(rooms).is_secret:
        return ""
    fits = price.output_within(min(room.free for room in rooms)) // (
        bounds.choices if bounds else 1
    )
    is_the_callers = bounds is None or bounds.takes_cap or bounds.uncapped
    return f" A cap of {fits:,} output tokens would fit." if fits and is_the_callers else ""
