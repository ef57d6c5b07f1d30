"""Batches and background calls, as the reports show them."""

import pytest

from tests.gateway.test_later import HALF_PRICE, USAGE, file_batch, in_background, set_results
from tests.support.cast import attempts, browser_of, make_user, set_rate
from tests.support.reports import words


@pytest.fixture
def read(guild):
    set_rate(perMillion="2", outputPerMillion="10", lines=HALF_PRICE)
    browser = browser_of(make_user("visitor", operator=True))
    return lambda path="": words(browser.get(f"/g/tea/{path}"))


def test_a_batch_is_divided_by_unit_and_named_as_one(sdks, sandbox, read):
    batch = file_batch(sdks, 300)
    set_results(sandbox, batch, *[USAGE] * 300)
    sdks.openai.batches.retrieve(batch.id)
    assert "Input tokens 300,000 0.30 Output tokens 30,000 0.15 " in read()
    assert "Success batch 300,000" in read("attempts")
    assert "This is a whole batch" in read(f"attempts/{attempts()[0].uuid}")


def test_units_are_partial_while_a_call_is_awaited(sdks, sandbox, read):
    sdks.openai.responses.retrieve(in_background(sdks, sandbox).id)
    assert "UsedUSD Input tokens 1,000 0.002 " in read()
    sandbox.store.is_paused = True
    in_background(sdks, sandbox)
    assert "Used, at leastUSD Input tokens 1,000 0.002* " in read()
    assert "Awaited" in read("attempts") and "batch" not in read("attempts")
