"""What is left of an attempt's hold once its call has stopped."""

import math
from datetime import datetime
from typing import TYPE_CHECKING

from attempts.values.completion import NEVER_CONNECTED, Completion
from attempts.values.gaps import AFTER_ACCEPTANCE
from pricing.money import MILLION

if TYPE_CHECKING:
    from attempts.values.rows import AttemptRow

MAX_TOKENS_PER_SECOND = 1000  # That a model writes where we cannot see it.


def hold_until(attempt: "AttemptRow", stopped_at: datetime, tokens_seen: int = 0) -> int:
    """What a call that stopped then could have cost."""
    if attempt.hold_fixed_micros is None or attempt.hold_per_token is None:
        return attempt.hold_micros
    seconds = max((stopped_at - attempt.started_at).total_seconds(), 0)
    tokens = tokens_seen + math.ceil(seconds * MAX_TOKENS_PER_SECOND)
    return min(
        attempt.hold_micros,
        attempt.hold_fixed_micros - (-tokens * attempt.hold_per_token // MILLION),
    )


def remaining_hold(ended: "AttemptRow", completion: Completion) -> int:
    """A hold gives way to the real cost, and stays for as much as is still unknown."""
    if ended.cost_micros is None:
        was_taken_on = ended.usage_is_known or not AFTER_ACCEPTANCE.isdisjoint(completion.gaps)
        was_turned_away = ended.outcome == "failure" and not was_taken_on
        return 0 if was_turned_away or ended.error == NEVER_CONNECTED else ended.hold_micros
    counts_are_final = (
        ended.outcome != "uncertain"
        and ended.output_tokens is not None
        and AFTER_ACCEPTANCE.isdisjoint(completion.gaps)
    )
    if ended.covered or counts_are_final:
        return 0
    return max(ended.hold_micros - ended.cost_micros, 0)
