"""What Reconcile says of unknown usage, and how it reads OpenAI's bills."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from costledger.errors import Invalid
from guilds import providers
from tests.reports.test_reconciliation import DAY, UNIX, lines_of, on_the_day, openai, reconcile
from tests.support.cast import browser_of, call, line, make_user, set_rate

__all__ = ["on_the_day", "reconcile"]  # Fixtures.

BILL = f"day,model,input_tokens,output_tokens,amount,currency\n{DAY},m,1000,500,0.002,USD\n"


def tokens_of(result):
    return {each["kind"]: (each["billed"], each["recorded"]) for each in result["tokens"]}


def costs(**amounts):
    return costs_of(amounts)


def costs_of(amounts):
    return openai(*({"amount": {"value": v}, "line_item": item} for item, v in amounts.items()))


@pytest.mark.parametrize(
    ("rate", "usage", "cause"),
    [
        (True, None, "unexplained"),
        (False, None, "unexplained"),
        (False, {"inputTokens": 1000, "outputTokens": 500}, "unpriced"),
    ],
)
def test_a_cost_that_is_not_known_is_not_zero(bot, reconcile, rate, usage, cause):
    if rate:
        set_rate()
    bot.record(call(usage=usage))
    result = reconcile(BILL)
    assert [each["recordedMicros"] for each in (*result["gaps"], result["rows"][0]["gap"])] == [
        None
    ] * 2
    assert lines_of(result) == {cause: 2000}
    assert tokens_of(result)["input"] == ("1000", usage and "1000")
    assert "Recorded unknown" in " ".join(reconcile(BILL, options=()).split())


@pytest.mark.parametrize(
    "fields",
    [
        {"usage": {"inputTokens": 1000}},
        {"usage": {"inputTokens": 1000}, "outcome": "uncertain"},
    ],
)
def test_an_unknown_output_count_is_not_traffic_that_went_around(bot, reconcile, fields):
    set_rate(outputPerMillion="2")
    bot.record(call(**fields))
    result = reconcile(BILL)
    assert lines_of(result) == {"unexplained": 1000}
    assert tokens_of(result) == {"input": ("1000", "1000"), "output": ("500", None)}
    assert (result["rows"][0]["unknownUsage"], result["gaps"][0]["partial"]) == (1, True)


def test_a_unit_with_no_price_is_not_a_price_that_differs(bot, reconcile):
    set_rate()
    bot.record(call(usage={"inputTokens": 1000, "outputTokens": 500, "webSearches": 2}))
    assert lines_of(reconcile(BILL)) == {"unpriced": 1000}
    bill = costs_of({"m, input": 0.001, "web search tool calls": 0.02})
    searches, _ = reconcile(bill)["rows"]
    assert (searches["gap"]["recordedMicros"], lines_of(reconcile(bill))) == (
        None,
        {"unpriced": 20_000},
    )


def test_a_bill_of_tokens_alone_states_the_difference(bot, reconcile):
    bot.record(call(700), call(model="n", usage={"inputTokens": 5, "outputTokens": 90}))
    bill = f"day,model,input_tokens,output_tokens\n{DAY},m,2000,0\n{DAY},n,5,40\n"
    assert [each["difference"] for each in reconcile(bill)["tokens"]] == ["1300", "-50"]
    assert "Input tokens 2,005 705 +1,300" in " ".join(reconcile(bill, options=()).split())


def test_days_that_the_usage_export_lacks_are_not_billed_as_none(bot, reconcile):
    set_rate()
    bot.record(call(1000))
    result = reconcile("day,model,input_tokens\n2030-03-13,m,1\n", costs(m=0.001))
    assert result["rows"][-1]["tokens"] == []


def test_a_provider_is_named_in_any_case(bot, admin, reconcile):
    bot.record(call(1, provider="OpenAI"), call(20, provider="openai"), call(300, provider="groq"))
    result = reconcile(BILL, options=("--json", "--provider", "OPENAI"))
    assert tokens_of(result)["input"] == ("1000", "21")
    refusal = admin.send("POST", "/reconcile?provider=opnai", BILL.encode())
    assert (refusal.status_code, "groq, openai." in refusal.json()["detail"]) == (400, True)
    upload = {"bill": SimpleUploadedFile("bill", BILL.encode()), "provider": "Groq"}
    page = browser_of(make_user("mo", "moderator")).post("/g/tea/reconcile?utm_source=x", upload)
    assert "1,000 billed, 300 recorded (+700)" in page.text


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"provider": "openai"}, {"provider": "anthropic"}),
        ({"provider": "main"}, {"provider": "other"}),
        ({"provider": "OpenAI-EU"}, {"provider": "azure-openai", "model": "gpt-4o"}),
        ({"model": "gpt-4o"}, {"model": "claude-x"}),
        ({"provider": "a", "model": "gpt-4o"}, {"provider": "b"}),
    ],
)
def test_ungrouped_costs_take_only_their_vendors_calls(bot, reconcile, ours, theirs):
    providers.save_provider(
        "main", "openai", "http://127.0.0.1:1/v1", "test", new=True, preset="openai"
    )
    for model in ("m", "gpt-4o", "claude-x"):
        set_rate(model=model)
    bot.record(call(1_000_000, **ours), call(7_000_000, **theirs))
    for bill in (costs_of({None: 1}), f"start_time,amount_value,amount_currency\n{UNIX},1,usd\n"):
        result = reconcile(bill)
        assert (result["gaps"][0]["recordedMicros"], lines_of(result)) == ("1000000", {})


def test_ungrouped_costs_that_could_be_anyones_ask_whose(bot, reconcile):
    bot.record(call(provider="a"), call(provider="b"), call(provider="anthropic"))
    with pytest.raises(Invalid, match=r"which provider it is for: a, b\."):
        reconcile(costs_of({None: 1}))


def test_the_same_model_at_another_vendor_is_left_out(bot, reconcile):
    bot.record(call(provider="openai"), call(provider="azure"))
    assert reconcile(costs(m=1))["providers"] == ["openai"]


def test_service_tiers_are_no_part_of_a_models_name(bot, reconcile):
    set_rate(lines=[line("inputTokens", "2", serviceTier="priority")])
    usage = {"inputTokens": 1000, "outputTokens": 0, "serviceTier": "priority"}
    bot.record(call(1500), call(usage=usage))
    bill = costs_of(
        {"m, input": 0.001, "priority | m, input": 0.002, "m, input, long context": 0.0005}
    )
    result = reconcile(bill, openai({"model": "m", "input_tokens": 2500}))
    assert ([row["model"] for row in result["rows"]], lines_of(result)) == (["m"], {})


@pytest.mark.parametrize("by_lifetime", [True, False])
@pytest.mark.parametrize("as_csv", [True, False])
def test_cache_writes_are_part_of_openais_input(bot, reconcile, by_lifetime, as_csv):
    set_rate(cacheWritePerMillion="2", longCacheWritePerMillion="4")
    writes = {"cacheWriteTokens": 300, "longCacheWriteTokens": 100}
    bot.record(call(usage={"inputTokens": 1000, "outputTokens": 0} | writes))
    counts = {"model": "m", "input_tokens": 1100, "input_cache_write_tokens": 500}
    counts |= {"input_cache_write_12h_tokens": 100} if by_lifetime else {}
    csv = f"start_time,{','.join(counts)}\n{UNIX},{','.join(map(str, counts.values()))}\n"
    bill = {"m, input": 0.0006, "m, cache writes": 0.0008, "m, cache writes - 12hr": 0.0004}
    result = reconcile(csv if as_csv else openai(counts), costs_of(bill))
    split = {"cacheWrite": ("400", "300"), "longCacheWrite": ("100", "100")}
    assert tokens_of(result) == {"input": ("600", "600")} | (
        split if by_lifetime else {"cacheWrite": ("500", "400")}
    )
    if by_lifetime:
        assert lines_of(result) == {"unrecordedTraffic": 200}


def test_openais_other_units(bot, reconcile):
    spoken = {"inputTokens": 100, "inputAudioTokens": 60, "outputTokens": 9, "webSearches": 2}
    used = {"m": spoken, "ear": {"audioSeconds": 30}, "voice": {"inputCharacters": 70}}
    bot.record(*(call(model=model, usage=usage) for model, usage in used.items()))
    bot.record(call(usage={"images": 1}))
    results = [
        {"model": "m", "input_tokens": 100, "input_audio_tokens": 60, "output_tokens": 9},
        {"model": "m", "images": 3},
        {"model": "ear", "seconds": 30},
        {"model": "voice", "characters": 70},
        {"object": "organization.usage.web_searches.result", "model": "m", "num_requests": 2},
        {"object": "organization.usage.vector_stores.result", "usage_bytes": 5},
    ]
    assert tokens_of(reconcile(*map(openai, results))) == {
        "input": ("40", "40"),
        "inputAudio": ("60", "60"),
        "output": ("9", "9"),
        "images": ("3", "1"),
        "audioSeconds": ("30", "30"),
        "inputCharacters": ("70", "70"),
        "webSearches": ("2", "2"),
    }


def test_a_plain_bill_in_parts_of_units(bot, reconcile):
    drawn = {"inputTokens": 5, "outputTokens": 100, "outputImageTokens": 80}
    bot.record(call(usage=drawn), call(model="ear", usage={"audioSeconds": 24}))
    rows = f"{DAY},m,100,80,\n" + f"{DAY},ear,,,2.4\n" * 10
    result = reconcile(f"day,model,outputTokens,outputImageTokens,inputAudioSeconds\n{rows}")
    assert tokens_of(result) == {
        "output": ("20", "20"),
        "outputImage": ("80", "80"),
        "audioSeconds": ("24", "24"),
    }
