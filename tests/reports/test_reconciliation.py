import json
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from unittest.mock import patch

import pytest
import time_machine
from django.core.files.uploadedfile import SimpleUploadedFile

from attempts.ledger.tracking import move_tracking_back
from costledger import clock
from costledger.errors import Invalid, TooLarge
from guilds.models import HOUSE
from reports.usage import retrospective
from tests.support import provider as act
from tests.support.cast import RATE_P, Api, attempts, browser_of, call, command, make_user, set_rate

MODEL, DAY = "claude-sonnet-4-5-20250929", "2030-03-14"
UNIX = int(datetime(2030, 3, 14, tzinfo=UTC).timestamp())


def openai(*results, has_more=False):
    return json.dumps({"data": [{"start_time": UNIX, "results": results}], "has_more": has_more})


def anthropic(*results):
    return json.dumps({"data": [{"starting_at": f"{DAY}T00:00:00Z", "results": results}]})


# One usage in every format: 110,000 uncached input, 400,000 cached and 20,000 output, at rate P.
USAGE = [
    openai(
        {
            "model": MODEL,
            "input_tokens": 510_000,
            "input_cached_tokens": 400_000,
            "output_tokens": 20_000,
        }
    ),
    anthropic(
        {
            "model": MODEL,
            "uncached_input_tokens": 110_000,
            "cache_read_input_tokens": 400_000,
            "output_tokens": 20_000,
        }
    ),
    f"start_time,model,input_tokens,input_cached_tokens,output_tokens\n{UNIX},{MODEL},510000.0,400000.0,20000.0\n",
    "usage_date_utc,model_version,usage_input_tokens_no_cache,usage_input_tokens_cache_read,usage_output_tokens\n"
    f"{DAY} 09:00,{MODEL},100000,400000,20000\n{DAY} 10:00,{MODEL},10000,0,0\n",
    f"Day;Model;Input tokens;Cache read tokens;Output tokens\n14.03.2030;{MODEL};510.000;400.000;20.000,0\n",
]
DOLLARS = {"input": "0.33", "cached input": "0.12", "output": "0.30"}
CENTS = {"uncached_input_tokens": "33", "cache_read_input_tokens": "12", "output_tokens": "30.0"}
COSTS = [
    openai(
        *(
            {"amount": {"value": float(v), "currency": "usd"}, "line_item": f"{MODEL}, {k}"}
            for k, v in DOLLARS.items()
        )
    ),
    anthropic(
        *(
            {"amount": v, "currency": "USD", "model": MODEL, "token_type": k}
            for k, v in CENTS.items()
        )
    ),
    "start_time,amount_value,amount_currency,line_item\n"
    + "".join(f'{UNIX},{v},usd,"{MODEL}, {k}"\n' for k, v in DOLLARS.items())
    + f"{UNIX},0E-6176,usd,idle\n{UNIX},,,\n",
    "usage_date_utc;model;token_type;cost_usd\n3/14/2030;Claude Sonnet 4.5;input_no_cache;0,33\n"
    "3/14/2030;Claude Sonnet 4.5;input_cache_read;0,12\n3/14/2030;Claude Sonnet 4.5;output;0,3\n",
    f"day,model,amount,currency\n{DAY},{MODEL},0.75,usd\n",
]


@pytest.fixture(autouse=True)
def on_the_day(guild):
    with time_machine.travel(datetime(2030, 3, 14, 12, tzinfo=UTC)):
        yield


@pytest.fixture
def reconcile(tmp_path):
    def reconcile(*contents, owner="tea", options=("--json",)):
        paths = [tmp_path / f"bill{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        output = command("reconcile", owner, *paths, *options)
        return json.loads(output) if "--json" in options else output

    return reconcile


def lines_of(result):
    [gap] = result["gaps"]
    lines = {line["cause"]: int(line["micros"]) for line in gap["lines"]}
    assert (
        sum(lines.values())
        == int(gap["gapMicros"])
        == int(gap["billedMicros"]) - int(gap["recordedMicros"] or 0)
    )
    return lines


def sandbox_bill(provider, prices):
    """From the provider's own count of what it was asked."""
    tokens = Counter()
    for asked in provider.seen:
        tokens[asked.payload["model"]] += asked.usage["input_tokens"]
    rows = (
        f"{DAY},{m},{n},{n * Decimal(prices.get(m, 2)) / 10**6:f},USD\n" for m, n in tokens.items()
    )
    return "day,model,input_tokens,amount,currency\n" + "".join(rows), tokens


def test_a_stated_cost_agrees_with_its_bill(sdks, provider, reconcile):
    set_rate(outputPerMillion="1")
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "cost": 0.0075}
    provider.script(act.with_usage(usage))
    sdks.post()
    result = reconcile(
        f"day,model,input_tokens,output_tokens,amount,currency\n{DAY},m,1000,100,0.0075,USD\n"
    )
    assert lines_of(result) == {}


def test_planted_differences_each_land_on_their_own_line(sdks, provider, reconcile):
    def ask(model, through=sdks):
        return through.post(
            "/v1/systemone", model=model, state="x" * 400, questions={"q": {"type": "noul"}}
        )

    for model in ("dropped", "repriced", "bypassed"):
        set_rate(model=model, perMillion="2")
        ask(model)
    assert lines_of(reconcile(sandbox_bill(provider, {})[0])) == {}

    provider.script(act.hang_up)
    direct = type(sdks)(provider.url, "key")
    ask("dropped"), ask("unpriced"), ask("bypassed", direct), ask("stranger", direct)
    bill, tokens = sandbox_bill(provider, {"repriced": 5})
    result = reconcile(bill)
    assert lines_of(result) == {
        "unexplained": tokens["dropped"],
        "price": 3 * tokens["repriced"],
        "unrecordedTraffic": tokens["bypassed"],
        "unpriced": 2 * tokens["unpriced"],
        "unseenModel": 2 * tokens["stranger"],
    }
    assert {row["model"] for row in result["rows"] if row["unknownUsage"]} == {"dropped"}
    assert "Traffic that did not go through the ledger" in reconcile(bill, options=())


@pytest.mark.parametrize("costs", COSTS, ids=range(len(COSTS)))
@pytest.mark.parametrize("usage", USAGE, ids=range(len(USAGE)))
def test_the_same_usage_in_each_format(bot, reconcile, usage, costs):
    set_rate(model="sonnet", **RATE_P)
    counts = {"inputTokens": 125_000, "cacheReadTokens": 100_000, "outputTokens": 5000}
    bot.record(
        *(call(model="sonnet", servedModel=MODEL, provider="a", usage=counts) for _ in range(4))
    )
    bot.record(
        call(None, model="sonnet", provider="a", outcome="uncertain"), call(provider="another")
    )
    result = reconcile(usage, costs)
    [row] = result["rows"]
    assert [tuple(line.values()) for line in row["tokens"]] == [
        ("input", "110000", "100000"),
        ("output", "20000", "20000"),
        ("cacheRead", "400000", "400000"),
    ]
    assert (lines_of(result), row["unknownUsage"], result["providers"]) == (
        {"unexplained": 30_000},
        1,
        ["a"],
    )


def test_rounding_ours_and_the_bills(bot, reconcile):
    set_rate(perMillion="0.042")
    bot.record(*(call(300) for _ in range(1000)))
    assert lines_of(reconcile(f"day,model,amount,currency\n{DAY},m,0.0126,USD\n")) == {
        "rounding": -400
    }
    assert lines_of(reconcile(f"usage_date_utc,model,cost_usd\n{DAY},m,0.01\n")) == {
        "rounding": -3000
    }


def test_another_currency_is_never_converted(bot, reconcile):
    set_rate(currency="EUR")
    bot.record(call())
    result = reconcile(f"day,model,amount,currency\n{DAY},m,5,USD\n")
    assert (lines_of(result), result["gaps"][0]["recordedMicros"]) == (
        {"otherCurrency": 5_000_000},
        "0",
    )


def test_a_bill_covers_one_account(bot, reconcile):
    set_rate(HOUSE)
    bot.record(call(1))
    Api.service("tea").record(call(20))
    bill = f"day,model,input_tokens\n{DAY},m,20\n"
    recorded = [
        reconcile(bill, owner=owner)["rows"][0]["tokens"][0]["recorded"]
        for owner in ("tea", "--house")
    ]
    assert recorded == ["1", "20"]


def test_what_is_not_compared_is_named(guild, reconcile):
    type(guild).objects.filter(id="tea").update(created_at=clock.now())
    move_tracking_back("tea", datetime(2030, 3, 1, tzinfo=UTC))
    notes = reconcile("day,model,input_tokens\n2029-01-01,m,1\n2030-02-27,m,1\n2030-02-28,m,1\n")[
        "notes"
    ]
    assert "Not compared, being outside the 90-day window: 2029-01-01." in notes
    assert "Not compared, being before tracking began: 2030-02-27 to 2030-02-28." in notes
    assert (
        "one page of several" in reconcile(openai({"input_tokens": 1}, has_more=True))["notes"][0]
    )


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (
            [f"day;model;amount;currency\n{DAY};m;1,250;USD\n"],
            "line 2: amount '1,250' is ambiguous",
        ),
        ([f"day,model,amount,currency\n{DAY},m,1,dollars\n"], "line 2: .*currency code"),
        (["day,model,input_tokens\n03/04/2030,m,1\n"], "day-first or month-first"),
        ([f"day,model,amount,currency\n{DAY},m,1,\uff35SD\n"], "line 2: .*currency code"),
        (["day,input_tokens\n"], "column model"),
        ([USAGE[0], USAGE[1]], "count it twice"),
        ([anthropic({"amount": "sNaN"})], "too large"),
        (['{"data": 1}'], "data: Expected `array`"),
    ],
)
def test_a_bad_bill_names_the_cause(reconcile, contents, cause):
    with pytest.raises(Invalid, match=cause):
        reconcile(*contents)


def test_the_api_and_the_page(bot, admin, reconcile):
    bot.record(call(model=MODEL))
    assert admin.ok("POST", "/reconcile", COSTS[4].encode()) == reconcile(COSTS[4])
    browser = browser_of(make_user("mo", "moderator"))
    files = [SimpleUploadedFile("bill", content.encode()) for content in (USAGE[0], COSTS[0]) * 2]
    assert browser.post("/api/g/tea/reconcile", {"file": files[:2]}).json() == reconcile(
        USAGE[0], COSTS[0]
    )
    assert "510,000" not in (
        page := browser.post("/g/tea/reconcile", {"bill": files[2], "second": files[3]}).text
    )
    assert "110,000 billed, 100 recorded" in page
    assert admin.send("POST", "/reconcile", b" " * (20 * 2**20 + 1)).status_code == 413
    with pytest.raises(TooLarge):
        reconcile(" " * (20 * 2**20 + 1))


def test_a_backdated_rate_gives_an_estimate_beside_the_total(bot, admin):
    bot.record(call(300), call(300), call(None))
    before = attempts()
    set_rate(perMillion="9", effectiveAt=f"{DAY}T13:00:00Z")
    assert admin.get("/analytics/summary")["retrospective"] == []
    set_rate(perMillion="0.042", effectiveAt=f"{DAY}T08:00:00Z")
    report = admin.get("/analytics/summary")
    assert report["retrospective"] == [
        {"currency": "USD", "attempts": 2, "costMicros": "26", "approximate": False}
    ]
    assert (report["buckets"][0]["costMicros"], attempts()) == (None, before)
    assert "Retrospective estimate" in browser_of(make_user("mo", "moderator")).get("/g/tea/").text
    with patch.object(retrospective, "MAX_PRICED_ONE_BY_ONE", 1):
        [rough] = admin.get("/analytics/summary")["retrospective"]
    assert (rough["costMicros"], rough["approximate"]) == ("25", True)


@pytest.mark.parametrize("line_item", ["m-2026-01-01, input", None])
def test_usage_and_costs_that_name_models_differently(bot, reconcile, line_item):
    set_rate()
    bot.record(call(1_000_000))
    costs = openai({"amount": {"value": 1}, "line_item": line_item})
    result = reconcile(openai({"model": "m", "input_tokens": 1_000_000}), costs)
    assert (len(result["rows"]), lines_of(result)) == (1, {})


def test_pages_of_an_hourly_export_add_up(reconcile):
    page = openai({"model": "m", "input_tokens": 5})
    result = reconcile(page, page.replace(str(UNIX), str(UNIX + 3600)))
    assert result["rows"][0]["tokens"][0]["billed"] == "10"
