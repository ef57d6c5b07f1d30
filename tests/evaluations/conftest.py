from unittest.mock import patch

import pytest

from attempts.dispatch import retries
from tests.support.cast import new_id
from tests.support.sdks import QUESTIONS


@pytest.fixture(autouse=True)
def short_backoff():
    with patch.object(retries, "FIRST_DELAY_SECONDS", 0.01):
        yield


def comparison(state="Claim your prize", **fields):
    return {"state": state, "questions": QUESTIONS, "ruleIds": ["scam"]} | fields


def evaluation(*comparisons, **fields):
    return {"id": new_id(), "model": "m", "comparisons": comparisons or [comparison()]} | fields
