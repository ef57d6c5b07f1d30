"""A call that another model answers, or helps with."""

import pytest

from costledger import clock
from guilds.models import HOUSE
from tests.support import provider as act
from tests.support.cast import attempts, call, command, line, set_rate, wait_for

USAGE = {"prompt_tokens": 10_000, "completion_tokens": 1000}
SMALL = {"perMillion": "0.10", "outputPerMillion": "0.40"}  # 1,400 for that usage.
BIG = {"perMillion": "3", "outputPerMillion": "15"}  # 45,000.
FREE = {"perMillion": "0", "outputPerMillion": "0"}


@pytest.fixture
def last(admin):
    yield lambda: admin.get("/analytics/attempts")["items"][0]
    assert command("verify").startswith("ok")


@pytest.mark.parametrize(
    ("requested_by", "served_by", "fields", "cost", "covered"),
    [
        ("tea", "tea", {}, 45_000, True),
        (HOUSE, "tea", {}, 45_000, True),
        (HOUSE, HOUSE, {"models": ["m", "big"]}, 45_000, True),
        (None, HOUSE, {}, 45_000, True),
        ("tea", HOUSE, {}, 1400, True),
        ("tea", None, {}, 1400, True),
        ("tea", HOUSE, {"models": ["m", "big"]}, 1400, False),
        ("tea", None, {"models": ["m", "big"]}, 1400, False),
        ("tea", None, {"route": "fallback"}, 1400, False),
        ("tea", None, {"providerOptions": {"gateway": {"models": ["big"]}}}, 1400, False),
    ],
)
def test_the_answering_model_takes_its_own_rate_if_that_ranks_as_high(
    sdks, provider, last, requested_by, served_by, fields, cost, covered
):
    for owner, model, prices in ((requested_by, "m", SMALL), (served_by, "big", BIG)):
        if owner:
            set_rate(owner, model, **prices)
    provider.script(act.altered(model="big", usage=USAGE))
    headers = sdks.post(**fields).headers
    assert (last()["costMicros"], last()["covered"]) == (str(cost), covered)
    assert headers["x-costledger-cost-micros"] == str(cost)
    assert headers["x-costledger-covered"] == str(covered).lower()
    assert ["big answered" in gap for gap in last()["gaps"]] == [True] * (not covered)


@pytest.mark.parametrize(
    ("requested", "fallbacks", "served", "cost", "gap"),
    [
        ("m", ["big"], "m-2026-01-01", 1400, None),
        ("m", ["big"], "big-20260101", 45_000, None),
        ("m", None, "big-2026-01-01", 45_000, None),
        ("m", ["big:free"], "big", 0, None),
        ("m", ["big:free"], "big-2026-01-01", 0, None),
        ("big:free", None, "big", 0, None),
        ("big:free", ["m"], "big", 0, None),
        ("big:free", ["big"], "big", 45_000, None),
        ("big:free", ["big"], "big-2026-01-01", 45_000, None),
        ("rare:free", ["rare"], "rare", 0, "rare answered"),
        ("rare:free", ["rare"], "rare-2026-01-01", 0, "rare-2026-01-01 answered"),
        ("big-2024-05-13", None, "big-2024-08-06", 1400, None),
        ("big-2024-05-13", ["big-2024-08-06"], "big-2024-08-06", 1400, "big-2024-08-06 answered"),
        ("m", None, None, 1400, None),
        ("m", [], None, 1400, None),
        ("m", ["big"], None, 1400, "does not say which answered"),
    ],
)
def test_which_name_prices_a_date_or_a_variant(
    sdks, provider, last, requested, fallbacks, served, cost, gap
):
    set_rate(**SMALL), set_rate(model="big", **BIG), set_rate(model="big-2024-05-13", **SMALL)
    set_rate(model="big:free", **FREE), set_rate(model="rare:free", **FREE)
    provider.script(act.altered(model=served, usage=USAGE))
    sdks.post(model=requested, models=None if fallbacks is None else [requested, *fallbacks])
    assert last()["costMicros"] == str(cost)
    assert [gap in words for words in last()["gaps"]] == ([True] if gap else [])


def test_the_answering_models_rate_is_the_one_in_force_at_the_start(bot):
    set_rate(**SMALL), set_rate(model="big", **BIG)
    attempt = bot.dispatched()
    wait_for(lambda: clock.now() > attempts()[0].started_at)
    set_rate(model="big", perMillion="999")  # Backdated, like every rate here.
    ended = bot.finalize(attempt, 1000, servedModel="big")
    assert (ended["costMicros"], ended["pricingRevision"]) == ("3000", 1)


@pytest.mark.parametrize("prices", [SMALL, FREE])
def test_a_rate_in_another_currency_cannot_take_a_call_out_of_its_budget(bot, admin, last, prices):
    set_rate(**prices), set_rate(model="big", currency="EUR", **BIG)
    assert bot.finalize(bot.dispatched(), servedModel="big")["currency"] == "EUR"
    admin.put("/limits", currency="USD", dailyBudget="5")
    ended = bot.finalize(bot.dispatched(), servedModel="big")
    assert (ended["currency"], ended["gaps"]) == (
        "USD",
        ["The rate of big is in another currency."],
    )


def step(kind, model, inputs, outputs):
    return {"type": kind, "model": model, "input_tokens": inputs, "output_tokens": outputs}


def answer_in_steps(sdks, provider, *steps, **fields):
    usage = {"input_tokens": 10_000, "output_tokens": 1000, "iterations": steps}
    provider.script(act.altered(usage=usage, **fields))
    sdks.post("/v1/messages")


def test_an_advisor_is_priced_by_its_own_rate_or_named_as_a_gap(sdks, provider, last):
    set_rate(**SMALL)
    steps = step("message", None, 10_000, 1000), step("advisor_message", "big", 2000, 100)
    answer_in_steps(sdks, provider, *steps)
    assert (last()["costMicros"], last()["gaps"]) == (
        "1400",
        ["big did part of the work, and has no rate in this currency."],
    )
    set_rate(HOUSE, "big", **BIG)
    answer_in_steps(sdks, provider, *steps)
    assert (last()["costMicros"], last()["covered"], last()["inputTokens"]) == (
        "8900",
        True,
        12_000,
    )
    assert last()["lines"][2] == {
        "unit": "inputTokens",
        "quantity": 2000,
        "price": "3",
        "per": 10**6,
        "model": "big",
    }


def test_a_compaction_reaches_its_own_tier(sdks, provider, last):
    set_rate(**SMALL, lines=[line("inputTokens", "1", above=100_000), line("requests", "0.001")])
    answer_in_steps(sdks, provider, step("compaction", None, 150_000, 0))
    assert (last()["costMicros"], last()["gaps"]) == (str(1400 + 150_000 + 1000), [])


@pytest.mark.parametrize(
    ("outputs", "category", "cost"),
    [(50, "cyber", 46_020), (0, "cyber", 45_000), (0, "bio", 46_000)],
)
def test_a_try_that_was_declined_is_billed_as_a_refusal(
    sdks, provider, last, outputs, category, cost
):
    set_rate(**SMALL), set_rate(model="big", **BIG)
    steps = step("message", "m", 10_000, outputs), step("fallback_message", "big", 10_000, 1000)
    answer_in_steps(
        sdks, provider, *steps, content=[{"type": "fallback", "trigger": {"category": category}}]
    )
    assert (last()["servedModel"], last()["costMicros"], last()["gaps"]) == ("big", str(cost), [])


def test_groqs_compound_bills_each_model_that_it_called(sdks, provider, last):
    (
        set_rate(perMillion="0", outputPerMillion="0"),
        set_rate(model="big", **BIG),
        set_rate(model="small", **SMALL),
    )
    models = [{"model": name, "usage": USAGE} for name in ("big", "small")]
    usage = {name: 2 * count for name, count in USAGE.items()}
    provider.script(act.altered(usage=usage, usage_breakdown={"models": models}))
    sdks.post()
    assert (last()["costMicros"], last()["inputTokens"], last()["gaps"]) == ("46400", 20_000, [])


def test_a_recorded_call_names_its_answering_model_too(bot, last):
    set_rate(**SMALL), set_rate(model="big", **BIG)
    assert bot.record(call(1000, servedModel="big"))[0]["costMicros"] == "3000"
