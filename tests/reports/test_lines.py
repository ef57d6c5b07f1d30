"""Units other than tokens, from the API through to reports, `verify` and reconciliation."""

import csv
import io
import json

import pytest

from attempts.ledger.models import Attempt, LineTotal
from attempts.ledger.verification import verify
from costledger import clock
from reports.usage import retrospective
from tests.support import provider as act
from tests.support.cast import browser_of, call, line, make_user, new_id, set_rate

SEARCHED = {"inputTokens": 1000, "outputTokens": 100, "webSearches": 2}


@pytest.fixture(autouse=True)
def rates(admin):
    set_rate(perMillion="3", outputPerMillion="15", lines=[line("webSearches", "10", per=1000)])
    set_rate(model="ear", perMillion=None, lines=[line("audioSeconds", "0.0001")])


def heard(seconds, **fields):
    return call(model="ear", usage={"audioSeconds": seconds}, **fields)


def test_a_rate_is_listed_as_it_was_written_and_can_be_sent_back(admin):
    lines = [
        {
            "unit": "images",
            "price": "0.040",
            "when": {"serviceTier": "batch", "hours": "16:30-00:30"},
        }
    ]
    admin.put(
        "/analytics/pricing",
        model="art",
        revision=0,
        currency="USD",
        lines=lines,
        maxOutputTokens=9,
    )
    [rate] = admin.get("/analytics/pricing?model=art")["items"]
    assert (rate["perMillion"], rate["maxOutputTokens"]) == (None, 9)
    assert rate["lines"] == [lines[0] | {"price": "0.04", "per": 1}]
    del rate["house"]
    assert admin.put("/analytics/pricing?model=art", **rate)["items"][0]["revision"] == 2


def test_an_attempt_shows_its_lines_and_its_gaps(bot, admin):
    [attempt] = bot.record(call(usage=SEARCHED | {"codeExecutions": 1, "region": "global"}))
    assert attempt["lines"] == [
        {"unit": "inputTokens", "quantity": 1000, "price": "3", "per": 1_000_000},
        {"unit": "outputTokens", "quantity": 100, "price": "15", "per": 1_000_000},
        {"unit": "webSearches", "quantity": 2, "price": "10", "per": 1000},
        {"unit": "codeExecutions", "quantity": 1, "price": None, "per": 1},
    ]
    gap = "The rate has no price for code executions."
    assert (attempt["costMicros"], attempt["costSource"], attempt["gaps"]) == (
        "24500",
        "rate",
        [gap],
    )
    assert admin.get("/analytics/attempts")["items"] == [attempt]
    [row] = csv.DictReader(io.StringIO(admin.send("GET", "/analytics/export").text))
    assert (json.loads(row["lines"]), json.loads(row["gaps"])) == (attempt["lines"], [gap])
    page = browser_of(make_user("mod", "moderator")).get(f"/g/tea/attempts/{attempt['id']}").text
    assert gap in page and "per 1,000" in page


def test_every_attempt_that_is_not_covered_says_why(bot):
    never_sent = bot.finalize(bot.reserve(), None, outcome="failure")
    others = bot.record(call(None), call(model="unpriced"), call(model="ear"))
    assert [
        (each["estimateStatus"], each["gaps"][0][:22])
        for each in (bot.dispatched(), never_sent, *others)
    ] == [
        ("Usage unknown", "The call has not repor"),
        ("Usage unknown", "The call was never sen"),
        ("Usage unknown", "No usable count was re"),
        ("Rate not configured", "No rate applied to thi"),
        ("Rate not configured", "The rate has no price "),
    ]


@pytest.mark.parametrize(
    "usage", [{"moonRocks": 1}, {"images": 1.5}, {"images": -1}, {"audioSeconds": 1e10}]
)
def test_a_bad_quantity_is_refused_alone(bot, usage):
    refused, recorded = bot.record(call(usage=usage), call())
    assert next(iter(usage)) in refused["detail"] and recorded["covered"]


def test_a_recorded_embedding_is_covered(bot):
    set_rate(model="free output", outputPerMillion="0")
    usage = {"inputTokens": 5000}
    recorded = bot.record(
        call(model="free output", usage=usage),
        call(usage=usage, maxOutputTokens=0),
        call(usage=usage),
    )
    assert [each["covered"] for each in recorded] == [True, True, False]


def test_a_fee_is_charged_for_each_call_that_is_billed(bot):
    set_rate(model="flat", perMillion=None, lines=[line("requests", "0.005")])
    set_rate(lines=[line("requests", "0.005")])
    flat = call(None, model="flat")
    recorded = bot.record(
        flat, flat | {"id": new_id(), "outcome": "failure"}, call(100), call(None)
    )
    assert [(each["costMicros"], each["covered"]) for each in recorded] == [
        ("5000", True),
        (None, False),
        ("5100", True),
        (None, False),
    ]
    assert verify("tea") == []


def test_reports_count_a_cost_with_no_tokens(bot, admin):
    correlation = new_id()
    bot.record(heard(12.5, correlationId=correlation), heard(0.25), call(usage=SEARCHED))
    ear, m = admin.get("/analytics/breakdown?group=model")["buckets"]
    assert (ear["costMicros"], ear["inputTokens"], ear["unknownUsage"], ear["covered"]) == (
        "1275",
        None,
        0,
        2,
    )
    assert ear["units"] == [{"unit": "audioSeconds", "quantity": "12.75", "costMicros": "1275"}]
    assert m["units"] == [{"unit": "webSearches", "quantity": "2", "costMicros": "20000"}]
    one = admin.summary(f"correlationId={correlation}")
    assert (one["costMicros"], one["estimateStatus"], one["units"][0]["quantity"]) == (
        "1250",
        "Estimated",
        "12.5",
    )
    assert "Audio seconds" in browser_of(make_user("mod", "moderator")).get("/g/tea/").text


def test_settling_moves_the_lines_and_verify_checks_them(bot, admin):
    [attempt] = bot.record(heard(10, role="student"))
    assert bot.settle(attempt, "student")["studentMicros"] == "1000"
    assert (admin.summary()["units"][0]["quantity"], verify("tea")) == ("10", [])
    LineTotal.objects.of("tea").update(thousandths=1)
    assert verify("tea") == [
        f"{clock.today()}: the total of audioSeconds differs from its attempts"
    ]


def test_reasoning_beyond_the_output_is_a_gap_but_not_in_an_attempt_from_format_1(bot):
    usage = {"inputTokens": 10, "outputTokens": 10}
    new, old = bot.record(call(usage=usage | {"reasoningTokens": 5000}), call(usage=usage))
    Attempt.objects.of("tea").filter(uuid=old["id"]).update(reasoning_tokens=5000)
    assert (new["covered"], old["covered"], verify("tea")) == (False, True, [])


def test_a_budget_admits_and_counts_calls_with_no_tokens(bot, admin):
    admin.put("/limits", currency="USD", dailyBudget="0.001")
    bot.finalize(bot.dispatched(model="ear"), usage={"audioSeconds": 10})
    assert bot.reserve(model="ear")["refused"] == "budget_exceeded"


@pytest.mark.parametrize("one_by_one", [1000, 0])
def test_a_backdated_rate_estimates_other_units(bot, admin, monkeypatch, one_by_one):
    monkeypatch.setattr(retrospective, "MAX_PRICED_ONE_BY_ONE", one_by_one)
    bot.record(*(call(model="art", usage={"images": 2}) for _ in range(3)))
    set_rate(
        model="art", perMillion=None, lines=[line("images", "0.04"), line("requests", "0.001")]
    )
    [estimate] = admin.get("/analytics/summary")["retrospective"]
    assert (estimate["attempts"], estimate["costMicros"]) == (3, "243000")


def reconciled(admin, *rows):
    bill = "\n".join(rows).replace("TODAY", str(clock.today()))
    result = admin.ok("POST", "/reconcile", bill.encode())
    return {
        row["model"]: (
            {each["kind"]: (each["billed"], each["recorded"]) for each in row["tokens"]},
            {each["cause"]: each["micros"] for each in row["gap"]["lines"]},
        )
        for row in result["rows"]
    }


def test_a_bill_in_other_units(bot, admin):
    bot.record(heard(600), call(usage=SEARCHED))
    assert reconciled(
        admin,
        "day,model,input_tokens,output_tokens,Web Searches,audio_seconds,amount,currency",
        "TODAY,m,1000,100,3,,0.0345,USD",
        "TODAY,ear,,,,600,0.12,USD",
    ) == {
        "m": (
            {"input": ("1000", "1000"), "output": ("100", "100"), "webSearches": ("3", "2")},
            {"unrecordedTraffic": "10000"},
        ),
        "ear": ({"audioSeconds": ("600", "600")}, {"price": "60000"}),
    }


def test_searches_that_a_bill_lists_under_no_model(bot, admin):
    bot.record(call(usage=SEARCHED))
    header = "usage_date_utc,model,cost_type,token_type,cost_usd"
    rows = "TODAY,m,tokens,input_no_cache,0.0045", "TODAY,--,web_search,--,0.02"
    assert reconciled(admin, header, *rows) == {"m": ({}, {}), "(web searches)": ({}, {})}


def test_an_advisors_work_is_compared_under_its_own_name(sdks, provider, admin):
    set_rate(model="big", perMillion="10", outputPerMillion="50")
    counts = {"input_tokens": 1000, "output_tokens": 100}
    provider.script(
        act.altered(
            usage=counts | {"iterations": [counts | {"type": "advisor_message", "model": "big"}]}
        )
    )
    sdks.message()
    agreed = ({"input": ("1000", "1000"), "output": ("100", "100")}, {})
    assert reconciled(
        admin,
        "day,model,input_tokens,output_tokens,amount,currency",
        "TODAY,m,1000,100,0.0045,USD",
        "TODAY,big,1000,100,0.015,USD",
    ) == {"m": agreed, "big": agreed}


def test_tokens_that_were_waived_are_not_looked_for_on_the_bill(sdks, provider, admin):
    set_rate(model="big", perMillion="10", outputPerMillion="50")
    counts = {"input_tokens": 1000, "output_tokens": 100}
    refused = {"input_tokens": 80_000, "output_tokens": 0, "cache_read_input_tokens": 500}
    steps = [
        refused | {"type": "message", "model": "m"},
        {"type": "fallback_message", "model": "big"},
    ]
    for fields in (
        {"usage": counts},
        {"usage": refused, "stop_reason": "refusal", "content": []},
        {"usage": counts | {"iterations": steps}, "content": [{"type": "fallback"}]},
    ):
        provider.script(act.altered(**fields))
        sdks.post("/v1/messages")
    agreed = ({"input": ("1000", "1000"), "output": ("100", "100")}, {})
    assert reconciled(
        admin,
        "day,model,input_tokens,output_tokens,amount,currency",
        "TODAY,m,1000,100,0.0045,USD",
        "TODAY,big,1000,100,0.015,USD",
    ) == {"m": agreed, "big": agreed}
    assert verify("tea") == []
