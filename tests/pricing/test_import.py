import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command

from costledger.errors import Invalid, TooLarge
from guilds.models import HOUSE
from guilds.providers import save_provider
from pricing.models import Rate
from pricing.sheets.importing import read_sheet
from pricing.units import INPUT, OUTPUT
from tests.pricing.test_tariff import covered_cost, tariff, used
from tests.support.cast import browser_of, call, command, line, make_user, set_rate

CSV = "model,currency,perMillion,outputPerMillion,effectiveAt\njev,USD,0.042,,2026-01-31\nbig,EUR,3,15.5,2026-02-01\n"


@pytest.fixture
def load(guild, tmp_path):
    def load(content, *arguments):
        path = tmp_path / "prices"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return command("import_rates", "tea", path, *arguments)

    return load


def stored():
    rates = Rate.objects.of("tea").order_by("model", "revision")
    return [
        (
            r.model,
            r.currency,
            r.tariff.usual_price(INPUT),
            r.tariff.usual_price(OUTPUT),
            f"{r.effective_at:%F}",
        )
        for r in rates
    ]


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t"),
        "Our prices\n\n" + CSV + ",,,,\n\n",
        CSV.replace("perMillion", "PER MILLION").replace("model", " Model "),
        CSV.replace("2026-01-31", "31/01/2026").replace("2026-02-01", "01/02/2026"),
        CSV.replace("2026-01-31", "1/31/26").replace("2026-02-01", "2/1/26"),
        CSV.replace("2026-01-31", "31 Jan 2026").replace("2026-02-01", "01.02.2026"),
        CSV.replace("0.042", "4.2E-02").replace("15.5", "€15.50"),
    ],
)
def test_files_as_people_save_them(load, content):
    load(content)
    assert stored() == [
        ("big", "EUR", 3_000_000, 15_500_000, "2026-02-01"),
        ("jev", "USD", 42_000, None, "2026-01-31"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("model;currency;perMillion\na;USD;1,250\n", "line 2: perMillion '1,250' is ambiguous"),
        (CSV.replace("2026-01-31", "03/01/2026"), "line 2: effectiveAt '03/01/2026' could be"),
        (CSV.replace("15.5", "free"), "line 3: outputPerMillion 'free' is not a number"),
        (CSV.replace("15.5", "0.0000001"), "line 3: outputPerMillion"),
        (CSV.replace("0.042", "0,042"), "line 2 has more cells"),
        (CSV.replace("currency", "money"), "column currency"),
        (CSV + "jev,USD,9,,2026-01-31\n", "jev is given two different prices"),
        (CSV.replace("0.042", "€0.042"), "in €, but the currency is USD"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500), "neither text nor an .xlsx"),
        (b"PK\x03\x04 broken", "neither text nor an .xlsx"),
        (CSV.replace("USD", "UDS"), "UDS is not a currency code. Did you mean USD?"),
        ('[{"models": 3}]', "neither LiteLLM's"),
        ("[" * 100_000, "not valid JSON"),
    ],
)
def test_a_bad_file_imports_nothing_and_names_the_cause(load, content, message):
    with pytest.raises(Invalid, match=message):
        load(content)
    assert stored() == []


def test_a_huge_file_is_refused(load):
    with pytest.raises(TooLarge):
        load(b" " * (10 * 2**20 + 1))


def test_a_failure_half_way_keeps_nothing(load):
    for number in range(99):
        set_rate(model=f"m{number}")
    with pytest.raises(Invalid, match="at most 100"):
        load(CSV)
    assert len(stored()) == 99


def test_a_repeat_or_a_dry_run_adds_no_revision(load):
    history = CSV + "jev,USD,0.05,,2026-06-01\njev,USD,0.06,,\n"
    assert load(history, "--dry-run").count("would add") == 4
    assert stored() == []
    assert load(history).count("added") == 4
    assert load(history).count("unchanged") == 4
    assert {rate.note for rate in Rate.objects.of("tea")} == {"Imported from prices"}


def test_house_rates(guild, tmp_path):
    (tmp_path / "house.csv").write_text(CSV)
    command("import_rates", "--house", tmp_path / "house.csv")
    assert (Rate.objects.of(HOUSE).count(), stored()) == (2, [])


def test_litellm_prices_are_per_token_and_the_rest_is_listed():
    entry = {
        "litellm_provider": "acme",
        "input_cost_per_token": 3.3333333e-07,
        "output_cost_per_token": 1.5e-05,
        "input_cost_per_token_above_200k_tokens": 6e-06,
        "input_cost_per_token_batches": 1e-07,
        "input_dbu_cost_per_token": 1e-07,
    }
    sheet = {"sample_spec": entry, "acme/big": entry, "alias": {"alias_of": "big"}, "art": {}}
    big, art = read_sheet(json.dumps(sheet).encode(), "sheet").offers
    assert (big.model, art.terms) == ("big", None)
    assert big.terms.tariff() == tariff(
        perMillion="0.333333",
        outputPerMillion="15",
        lines=[
            line("inputTokens", "6", above=200_000),
            line("inputTokens", "0.1", serviceTier="batch"),
        ],
    )
    assert big.left_out == [
        "input_dbu_cost_per_token",
        "the price of input tokens is rounded to 0.333333 per million",
    ]


LINES = """model,currency,unit,price,per,above,serviceTier,region,hours
m,USD,inputTokens,2.5,,,,,
m,USD,inputTokens,1.25,,,batch,,
m,USD,inputTokens,5,,200000,,eu,09:00-17:00
m,USD,webSearches,10,1000,,,,
ear,USD,audioSeconds,0.36,3600,,,,
"""


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.replace(",", ";").replace(".", ","),
        "Prices\n\n" + LINES.replace("serviceTier", "Service Tier").replace("batch", "BATCH"),
        LINES.replace("webSearches", "Web searches").replace("inputTokens", "input_tokens"),
        LINES.replace("09:00-17:00", "9:00 \N{EN DASH} 17:00").replace("2.5,,,", "2.5,,,Standard"),
        LINES.replace("hours\n", "hours,perMillion\n").replace(
            "inputTokens,2.5,,,,,", ",,,,,,,2.5"
        ),
    ],
)
def test_rows_of_lines_make_one_rate_for_each_model(load, content):
    assert load(content).count("added") == 2
    ear, m = Rate.objects.of("tea").order_by("model")
    assert ear.tariff == tariff(lines=[line("audioSeconds", "0.36", per=3600)])
    assert m.tariff == tariff(
        perMillion="2.5",
        lines=[
            line("inputTokens", "1.25", serviceTier="batch"),
            line("inputTokens", "5", above=200_000, region="eu", hours="09:00-17:00"),
            line("webSearches", "10", per=1000),
        ],
    )
    assert load(LINES).count("unchanged") == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("m,USD,moon rocks,1", "line 7: unit 'moon rocks' is not a billed unit"),
        ("m,USD,images,", "line 7: price is empty"),
        ("m,USD,,1", "line 7: unit is empty"),
        ("m,EUR,images,1", "line 7: m is given two different prices .* currency differs"),
        ("m,USD,webSearches,9,1000", "line 7: webSearches has two prices"),
        ("m,USD,images,1,,,,,evenings", "line 7: when.hours"),
    ],
)
def test_a_bad_line_is_named(load, row, message):
    with pytest.raises(Invalid, match=message):
        load(LINES + row)


def test_the_house_may_price_ten_thousand_models(bot, tmp_path, django_assert_max_num_queries):
    rows = [f"m{number},USD,{number}.5" for number in range(10_000)]
    (path := tmp_path / "house.csv").write_text("\n".join(["model,currency,perMillion", *rows]))
    command("import_rates", "--house", path)
    assert bot.record(call(2, model="m9999"))[0]["costMicros"] == "19999"
    browser = browser_of(make_user("mod", "moderator"))
    with django_assert_max_num_queries(20):
        page = browser.get("/g/tea/rates?find=M999").text
    assert (page.count(">The operator's rate<"), "11 rates" in page) == (11, True)
    with pytest.raises(Invalid, match="The operator can price at most 10,000"):
        set_rate(HOUSE, "one more")


def test_genai_prices_tiers_units_and_hours_carry_over(load):
    tiers = [{"start": 1000 * n, "price": n + 1} for n in (1, 2, 3)]
    usual = {
        "input_mtok": {"base": 1, "tiers": tiers},
        "web_searches_kcount": 10,
        "audio_hours": 0.04,
    }
    night = {
        "constraint": {"start_time": "16:30:00Z", "end_time": "00:30:00Z"},
        "prices": {"audio_hours": 0.02},
    }
    load(
        json.dumps([{"id": "v", "models": [{"id": "m", "prices": [{"prices": usual}, night]}]}]),
        "--model",
        "m",
    )
    rate = Rate.objects.of("tea").get().tariff
    usage = used(inputTokens=4000, webSearches=1, audioSeconds=1800)
    assert [covered_cost(rate, usage, at) for at in ("12:00", "23:00")] == [46_000, 36_000]


def test_a_model_that_several_vendors_price_must_be_chosen(load):
    def vendor(name, price):
        return {"id": name, "models": [{"id": "open", "prices": {"input_mtok": price}}]}

    sheet = json.dumps([vendor("a", 1), vendor("b", 2)])
    with pytest.raises(Invalid, match="--from: a, b"):
        load(sheet, "--model", "open")
    assert "input 2" in load(sheet, "--model", "open", "--from", "b")


MAKER = {
    "id": "x-ai",
    "model_match": {"contains": "grok"},
    "models": [{"id": "grok-0709", "match": {"starts_with": "grok"}, "prices": {"input_mtok": 3}}],
}
RESELLER = {"id": "openrouter", "models": [{"id": "grok", "prices": {"input_mtok": 5}}]}


@pytest.mark.parametrize("wrap", [list, lambda vendors: {"units": {}, "providers": vendors}])
def test_the_makers_price_is_taken_under_any_name_that_it_matches(load, wrap):
    assert load(json.dumps(wrap([RESELLER, MAKER])), "--model", "grok", "grok-20270101") == (
        "added\tgrok\tUSD per million: input 3\nadded\tgrok-20270101\tUSD per million: input 3\n"
    )


def test_a_resellers_price_is_named_as_one(guild, tmp_path):
    (sheet := tmp_path / "sheet").write_text(json.dumps([RESELLER]))
    call_command(
        "import_rates", "tea", str(sheet), "--model", "grok", stderr=(said := io.StringIO())
    )
    assert "the price of grok at openrouter" in said.getvalue()


@pytest.mark.parametrize(
    ("preset", "ticked"),
    [("openrouter", [("router", "5")]), ("groq", []), ("xai", [("", "3")]), ("", [("", "3")])],
)
def test_the_page_ticks_the_price_of_the_provider_that_is_called(bot, preset, ticked):
    save_provider("router", "openai", "http://127.0.0.1:9", "test", new=True, preset=preset)
    bot.record(call(model="grok", provider="router"))
    upload = SimpleUploadedFile("sheet", json.dumps([RESELLER, MAKER]).encode())
    browser = browser_of(make_user("alice", "admin"))
    rows = browser.post("/g/tea/rates/import", {"action": "upload", "file": upload}).context["rows"]
    terms = [row.offer.terms for row in rows if row.chosen]
    assert [(each.provider or "", each.per_million) for each in terms] == ticked


def test_an_announced_change_is_imported_with_todays_price(load):
    later = {"constraint": {"start_date": "2999-01-01"}, "prices": {"input_mtok": 2}}
    models = [{"id": "m", "prices": [{"prices": {"input_mtok": 1}}, later]}]
    sheet = json.dumps([{"id": "v", "models": models}])
    assert [load(sheet, "--model", "m").split()[0] for _ in range(2)] == ["added", "unchanged"]
    assert [price for _, _, price, _, _ in stored()] == [1_000_000, 2_000_000]
    assert stored()[1][-1] == "2999-01-01"


def test_a_price_that_an_import_cannot_express_leaves_costs_uncovered(load, bot):
    entry = {"input_cost_per_token": 1e-6, "off_peak_pricing": {"input_cost_per_token": 5e-7}}
    load(json.dumps({"m": entry}), "--model", "m")
    [attempt] = bot.record(call())
    assert (attempt["costMicros"], attempt["covered"]) == ("100", False)
    assert "leaves out off_peak_pricing" in attempt["gaps"][0]


def test_without_lines_a_column_named_like_a_lines_is_the_users_own(load):
    assert load("model,currency,perMillion,region,unit\nx,USD,1,us,tokens\n").startswith("added")


def test_the_litellm_sample(load, samples):
    content = (samples / "litellm-prices-sample.json").read_bytes()
    listed = json.loads(content)
    for offer in read_sheet(content, "sheet").offers:
        if (price := listed[offer.listed_as].get("input_cost_per_token")) is not None:
            assert float(offer.terms.per_million) == pytest.approx(price * 1e6, abs=1e-6)
    assert "input tokens 0.25 per million (above 256,000 input tokens)" in load(
        content, "--model", "qwen-flash"
    )


def test_the_genai_prices_sample(load, samples):
    content = (samples / "genai-prices-data.json").read_bytes()
    assert all(offer.terms or offer.left_out for offer in read_sheet(content, "sheet").offers)
    load(content, "--model", "claude-opus-4-6", "gpt-4o")
    opus, gpt = (rate.tariff for rate in Rate.objects.of("tea").order_by("model"))
    usage = used(
        inputTokens=4,
        outputTokens=1,
        cacheReadTokens=1,
        cacheWriteTokens=1,
        longCacheWriteTokens=1,
        webSearches=1,
    )
    assert covered_cost(opus, usage) == round(5 + 25 + 0.5 + 6.25 + 10) + 10_000
    assert gpt.usual_price(INPUT) == 2_500_000
