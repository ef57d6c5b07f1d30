"""Whether a failed call is worth a new attempt, and after how long."""

import random
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from attempts.dispatch.dispatcher import Reply
from attempts.values.completion import OUT_OF_CREDIT

MAX_RETRIES = 2
FIRST_DELAY_SECONDS = 0.5
MAX_DELAY_SECONDS = 3600


def retry_delay(reply: Reply, retries_made: int) -> float | None:
    if retries_made >= MAX_RETRIES or not _is_passing(reply):
        return None
    asked = _asked_delay(reply.response.headers) if reply.response else None
    if asked is None:
        return FIRST_DELAY_SECONDS * 2**retries_made * random.uniform(0.75, 1)
    return asked if asked <= MAX_DELAY_SECONDS else None


def _is_passing(reply: Reply) -> bool:
    if reply.response is None:
        return reply.completion.error != "response_too_large"
    status = reply.response.status
    return (
        (status in (408, 429) or status >= 500)
        and reply.completion.error != OUT_OF_CREDIT
        and reply.response.headers.get("x-should-retry") != "false"
    )


def _asked_delay(headers: Mapping[str, str]) -> float | None:
    for name, to_seconds in (
        ("retry-after-ms", lambda text: float(text) / 1000),
        ("retry-after", float),
        ("retry-after", lambda text: parsedate_to_datetime(text).timestamp() - time.time()),
    ):
        try:
            seconds = to_seconds(headers[name])
        except (KeyError, ValueError, OverflowError):
            continue
        return seconds if seconds > 0 else 0
    return None
