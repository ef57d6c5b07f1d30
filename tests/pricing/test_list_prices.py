"""List prices and providers' own figures. Costs are in millionths."""

import json
import sys
from datetime import timedelta

import pytest
from aiohttp import web

from attempts.ledger import verification
from costledger import clock
from costledger.errors import Invalid
from guilds import providers
from guilds.models import HOUSE
from pricing import tasks
from pricing.catalogue import updating
from pricing.catalogue.sources import Catalogue
from pricing.models import LIST, Listing, Rate
from tests.support import provider as act
from tests.support.cast import Api, browser_of, call, command, make_user, set_rate
from tests.support.sdks import Sdks

USAGE = {"inputTokens": 1000, "outputTokens": 100}
USUAL = {"input_mtok": 2, "output_mtok": 10}


def model(prices=USUAL, name="big", **fields):
    return {"id": name, "match": {"starts_with": name}, "prices": prices} | fields


def catalogue(*models, vendor="openai"):
    return json.dumps([{"id": vendor, "models": models}]).encode()


def take(*models, vendor="openai"):
    return updating.update(Catalogue(catalogue(*models, vendor=vendor), "a file"), "test")


def add_provider(preset="openai", url="http://127.0.0.1:9", list_prices=True):
    protocol = "anthropic" if preset == "anthropic" else "openai"
    providers.save_provider(
        "p", protocol, url, "test", new=False, preset=preset, list_prices=list_prices
    )


@pytest.fixture
def listed(guild):
    take(model())
    add_provider()


def record(api, model="big", usage=(), **fields):
    return api.record(call(model=model, provider="p", usage=USAGE | dict(usage), **fields))[0]


def cost(api, *arguments, **fields):
    attempt = record(api, *arguments, **fields)
    assert bool(attempt["gaps"]) != attempt["covered"]
    return int(attempt["costMicros"]) if attempt["covered"] else "gap"


def test_only_a_provider_that_was_given_list_prices_has_them(listed, admin):
    attempt = record(admin, "BIG-20270101")
    assert (attempt["costMicros"], attempt["costSource"]) == ("3000", "list")
    assert admin.record(call(model="big"))[0]["costMicros"] is None
    assert cost(admin, "small") == "gap"
    add_provider(list_prices=False)
    assert cost(admin) == "gap"


def test_the_first_model_that_matches_a_name_wins(admin):
    def exactly(name, input_mtok):
        match = {"or": [{"equals": name.upper()}]}
        return model(USUAL | {"input_mtok": input_mtok}, name, match=match)

    take(exactly("big-1", 1), model(), exactly("big-2", 3), exactly("x-2027-01-01", 4))
    add_provider()
    assert [cost(admin, name) for name in ("big-1", "big-2", "x-20270101")] == [2000, 3000, 5000]


def test_every_typed_rate_ranks_above_a_list_price(listed, admin):
    set_rate(HOUSE, "big", outputPerMillion="1")
    assert cost(admin, servedModel="big-2027-01-01") == 1100
    assert cost(admin, "alias", servedModel="big-2027-01-01") == 1100
    set_rate("tea", "big", outputPerMillion="2")
    assert (cost(admin), record(admin)["costSource"]) == (1200, "rate")


def test_list_prices_are_not_among_a_guilds_rates(listed, admin):
    record(admin, "big-1")
    assert admin.get("/analytics/pricing")["items"] == []
    [used] = admin.get("/list-prices")["items"]
    assert (used["model"], used["source"], used["rate"]["model"]) == ("big-1", "a file", "big")


TIERED = {
    "input_mtok": {"base": 1, "tiers": [{"start": n * 1000, "price": n + 1} for n in (1, 2, 3)]},
    "output_mtok": 10,
}
FLEX = [{"when": {"service_tier": "flex"}, "prices": {"input_mtok": 1}}]
ALL_DAY = {"start_time": "00:00:00Z", "end_time": "23:59:00Z"}


def cheaper_if(**constraint):
    return model([{"prices": USUAL}, {"constraint": constraint, "prices": {"input_mtok": 1}}])


def with_variant(**when):
    return model(price_variants=[{"when": when, "prices": {"input_mtok": 3}}, *FLEX])


@pytest.mark.parametrize(
    ("entry", "usage", "expected"),
    [
        (model(TIERED), {}, 2000),
        (model(TIERED), {"inputTokens": 3001}, 13_004),
        (model(price_variants=FLEX), {"serviceTier": "flex"}, 2000),
        (model(price_variants=FLEX), {"serviceTier": "priority"}, "gap"),
        (model(), {"inputVideoTokens": 500, "inputAudioTokens": 100}, 3000),
        (model(), {"cacheWriteTokens": 500}, 3000),
        (model(), {"longCacheWriteTokens": 500}, "gap"),
        (model(), {"webSearches": 1}, "gap"),
        (model(USUAL | {"web_searches_kcount": 10}), {"webSearches": 2}, 23_000),
        (model({"input_mtok": 2}), {}, "gap"),
        (model({}), {"outputAudioTokens": 5}, 0),
        (model({}, price_comments="No longer listed."), {}, "gap"),
        (model([]), {}, "gap"),
        (model(USUAL | {"output_text_reasoning_mtok": 30}), {}, "gap"),
        (model(USUAL | {"sessions_kcount": 30}), {}, 3000),
        (cheaper_if(weekdays=["sat"]), {"outputTokens": 0}, "gap"),
        (cheaper_if(start_date="2999-01-01", **ALL_DAY), {}, 3000),
        (with_variant(service_tier="default"), {}, "gap"),
        (with_variant(route="eu", service_tier="flex"), {"serviceTier": "flex"}, "gap"),
        (with_variant(route="eu", service_tier="flex"), {}, 3000),
    ],
)
def test_what_the_catalogue_says_and_does_not(admin, entry, usage, expected):
    take(entry)
    add_provider()
    assert cost(admin, usage=usage) == expected


def test_anthropic_charges_a_tenth_more_in_a_pinned_region(admin):
    fast = [{"when": {"speed": "fast"}, "prices": {"input_mtok": 4, "output_mtok": 20}}]
    take(model(price_variants=fast), vendor="anthropic")
    add_provider("anthropic")
    assert cost(admin, usage={"region": "us"}) == 3300
    assert cost(admin, usage={"region": "us", "serviceTier": "fast"}) == 6600


def from_day(day, input_mtok):
    return {"constraint": {"start_date": day}, "prices": USUAL | {"input_mtok": input_mtok}}


def test_hours_and_announced_changes_apply_in_their_time(admin, time_machine):
    night = {"start_time": "22:00:00Z", "end_time": "02:00:00Z"}
    cheaper = {"constraint": night, "prices": USUAL | {"input_mtok": 1}}
    time_machine.move_to("2030-01-01T12:00Z")
    take(model([{"prices": USUAL}, from_day("2030-01-03", 5), cheaper]))
    add_provider()
    for moment, expected in (("01T12", 3000), ("02T01", 2000), ("03T02", 6000)):
        time_machine.move_to(f"2030-01-{moment}:00Z")
        assert cost(admin) == expected


@pytest.mark.parametrize(("day", "expected"), [("01", 1716), ("02", 858), ("04", 1716)])
def test_deepseeks_peak_hours_skip_the_weekend(admin, time_machine, day, expected):
    time_machine.move_to(f"2027-01-{day}T02:00Z")
    add_provider("deepseek")
    assert cost(admin, "deepseek-v4-pro") == expected


def test_a_newer_catalogue_adds_revisions_and_changes_no_attempt(admin, time_machine):
    take(model([{"prices": USUAL}, from_day("2999-01-01", 7)]), model(name="old"))
    add_provider()
    begun, before = admin.dispatched(model="big", provider="p"), record(admin)
    dearer = model(USUAL | {"input_mtok": 3})
    assert (take(dearer), take(dearer)) == (2, 0)
    assert (before["costMicros"], cost(admin), cost(admin, "old")) == ("3000", 4000, 3000)
    assert admin.finalize(begun, usage=USAGE, servedModel="big-1")["costMicros"] == "3000"
    assert verification.verify("tea") == []
    time_machine.move_to("2999-06-01")
    assert cost(admin) == 4000


def test_a_withdrawn_price_covers_no_later_call(listed, admin, time_machine):
    take(model([{"prices": USUAL}, from_day("2999-01-01", 7)]))
    withdrawn = model({}, price_comments="No longer listed.")
    assert (cost(admin), take(withdrawn), take(withdrawn), cost(admin)) == (3000, 2, 0, "gap")
    time_machine.move_to("2999-06-01")
    assert cost(admin) == "gap"
    take(model({}))
    assert (cost(admin), verification.verify("tea")) == (0, [])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"<html>", "not valid JSON"),
        (b"{}", "not genai-prices' catalogue"),
        (b"[]", "no model"),
        (catalogue(model(name="new"), model({"input_mtok": -1})), "big, at openai"),
        (catalogue(model({"input_mtok": "two"})), "not a usable number"),
        (catalogue(model(match={"regex": "("})), "not genai-prices' catalogue"),
        (catalogue(model(match={"or": [{"equals": ""}, {"sounds_like": "x"}]})), "sounds_like"),
        (catalogue(model([from_day("soon", 1)])), "soon"),
    ],
)
def test_a_bad_catalogue_changes_nothing(listed, tmp_path, data, cause):
    before = Listing.objects.values().get()
    (tmp_path / "bad.json").write_bytes(data)
    with pytest.raises(Invalid, match=cause):
        command("prices", "update", tmp_path / "bad.json")
    assert (Listing.objects.values().get(), Rate.objects.of(LIST).count()) == (before, 1)


def test_the_scheduler_fetches_only_what_an_operator_named(listed, admin, settings):
    asked = []

    async def serve(request):
        asked.append(request.path)
        vendors = json.loads(catalogue(model(USUAL | {"input_mtok": 3})))
        return web.json_response({"units": {}, "providers": vendors})

    with act.listening(serve) as url:
        tasks.update_prices()
        settings.PRICE_URL = f"{url}/v3?token=secret"
        tasks.update_prices()
    assert (asked, cost(admin), Listing.objects.get().source) == (["/v3"], 4000, "127.0.0.1")


def test_the_bundled_catalogue_stays_out_of_this_process(admin):
    add_provider()
    assert cost(admin, "gpt-4o-2024-08-06") == 3500
    assert "genai_prices" not in sys.modules


def test_an_import_finds_a_dated_name_that_only_a_pattern_matches(guild, tmp_path):
    dated = model(match={"or": [{"equals": "big"}, {"regex": r"^big-\d{8}$"}]})
    (sheet := tmp_path / "sheet").write_bytes(catalogue(dated, model(name="x", match={"or": []})))
    assert "input 2" in command("import_rates", "tea", sheet, "--model", "big-20270101")
    with pytest.raises(Invalid, match="does not list"):
        command("import_rates", "tea", sheet, "--model", "x-20270101")


def test_a_discount_is_exact_and_is_the_payers_alone(listed, admin):
    begun = admin.dispatched(model="big", provider="p")
    assert admin.put("/discounts/p", percent="12.50") == {"percent": "12.5"}
    assert (cost(admin), cost(admin, "alias", servedModel="big")) == (2625, 2625)
    assert admin.finalize(begun, usage=USAGE, servedModel="big-1")["costMicros"] == "3000"
    fleet = Api.service("tea")
    assert cost(fleet) == 3000
    command("prices", "discount", "--house", "p", "50%")
    assert (cost(fleet), cost(admin)) == (1500, 2625)
    admin.put("/limits", currency="USD", dailyBudget="1")
    held = admin.reserve(model="big", provider="p", maxInputTokens=1000, maxOutputTokens=100)
    admin.put("/discounts/p", percent="0")
    assert (held["holdMicros"], cost(admin)) == ("2625", 3000)
    assert admin.send("PUT", "/discounts/p", {"percent": "101"}).status_code == 400
    assert verification.verify("tea") == []


def test_the_rates_page_shows_the_source_and_takes_a_discount(listed, admin, time_machine):
    record(admin, "big-1")
    time_machine.move_to(clock.now() + timedelta(days=3, minutes=1))
    browser = browser_of(make_user("alice", "admin"))
    typed = {"action": "discount", "at_p": "7,5 %", "initial-discount_at_p": "0"}
    page = browser.post("/g/tea/rates", typed, follow=True).text
    for words in ("listed as big", "From a file, taken 3\xa0days ago", "Less 7.5%"):
        assert words in page
    assert "Give 0 to 100" in browser.post("/g/tea/rates", typed | {"at_p": "150"}).text
    assert 'value="10"' in browser.get("/g/tea/rates/edit?model=big-1&provider=p").text


IN_CHAT = {"prompt_tokens": 1000, "completion_tokens": 100}
UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.004}}


@pytest.fixture
def state(server, sandbox, admin):
    def call_with(usage, preset=""):
        add_provider(preset, sandbox.base_url("openai"), list_prices=False)
        providers.set_credential("tea", "p", "secret", "test")
        sandbox.script(act.with_usage(IN_CHAT | usage))
        assert Sdks(server, admin.key).post().is_success
        [attempt] = admin.all_attempts()
        assert verification.verify("tea") == []
        return attempt["costMicros"], attempt["currency"], attempt["costSource"]

    return call_with


@pytest.mark.parametrize(
    ("usage", "micros"),
    [
        ({"cost": 0.0123455}, "12346"),
        ({"cost": 0.005, "is_byok": False, "novel_units": 3} | UPSTREAM, "5000"),
        ({"cost": 0.0002, "is_byok": True} | UPSTREAM, "4200"),
        ({"cost_in_usd_ticks": 25_000_000}, "2500"),
        ({"cost": {"total_cost": 0.006, "request_cost": 0.005}}, "6000"),
        ({"estimated_cost": 7e-05}, "70"),
    ],
)
@pytest.mark.parametrize("has_rate", [False, True])
def test_the_providers_own_figure_is_the_cost(state, admin, usage, micros, has_rate):
    if has_rate:
        set_rate(outputPerMillion="1")
        admin.put("/limits", currency="USD", dailyBudget="1")
    assert state(usage) == (micros, "USD", "provider")
    [attempt], summary = admin.all_attempts(), admin.summary()
    assert (attempt["holdMicros"], summary["covered"], summary["costMicros"]) == ("0", 1, micros)


def test_the_page_calls_no_line_of_a_stated_cost_unknown(state, admin):
    state({"cost": 0.0075})
    [attempt] = admin.all_attempts()
    page = browser_of(make_user("alice", "admin")).get(f"/g/tea/attempts/{attempt['id']}").text
    assert (page.count("Included"), "Stated cost" in page, "No price" in page) == (2, True, False)


def test_a_rate_in_another_currency_keeps_pricing(state):
    set_rate(currency="EUR", outputPerMillion="1")
    assert state({"cost": 0.5}) == ("1100", "EUR", "rate")


@pytest.mark.parametrize(
    ("preset", "expected"), [("openrouter", ("0", "USD", "provider")), ("", (None, None, None))]
)
def test_a_stated_zero_is_believed_only_of_a_provider_known_to_state_costs(state, preset, expected):
    assert state({"cost": 0}, preset) == expected


@pytest.mark.parametrize(
    ("preset", "usage"),
    [
        ("perplexity", {"cost": {"total_cost": 0, "request_cost": 0}}),
        ("perplexity", {"cost": {"total_cost": 0.5, "currency": "EUR"}}),
        ("vercel", {"cost": 0, "is_byok": True, "market_cost": 0}),
    ],
)
def test_a_figure_that_is_no_cost_in_usd_leaves_the_call_to_its_rate(state, preset, usage):
    set_rate(outputPerMillion="1")
    assert state(usage, preset) == ("1100", "USD", "rate")


def test_a_model_whose_costs_are_stated_is_not_said_to_lack_a_rate(state, admin):
    browser = browser_of(make_user("alice", "admin"))
    set_rate(model="retired")
    state({"cost": 0.005})
    admin.record(call(model="retired"))
    command("rates", "retire", "tea", "retired")
    admin.record(call(None, provider="p", outcome="failure"))
    page = browser.get("/g/tea/rates").context
    assert (page["unpriced"], page["stated"]) == (["retired"], [("m", "p")])
    admin.record(call(provider="p"))
    assert browser.get("/g/tea/rates").context["unpriced"] == ["m", "retired"]
