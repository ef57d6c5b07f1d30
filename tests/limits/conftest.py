import pytest

from attempts.ledger import oracle
from tests.support.cast import set_rate

# At the rate below, a call within these bounds holds 0.10.
DIME = {"maxInputTokens": 100_000, "maxOutputTokens": 0}


@pytest.fixture(autouse=True)
def priced_and_verified(guild):
    set_rate(perMillion="1", outputPerMillion="2")
    yield
    assert oracle.verify("tea") == oracle.verify_deployment() == []
