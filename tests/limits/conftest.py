import pytest

from attempts.ledger import verification
from tests.support.cast import set_rate

# At the rate below, a call within these bounds holds 0.10.
DIME = {"maxInputTokens": 100_000, "maxOutputTokens": 0}


@pytest.fixture(autouse=True)
def priced_and_verified(guild):
    set_rate(perMillion="1", outputPerMillion="2")
    yield
    assert verification.verify("tea") == verification.verify_deployment() == []
