import json

import pytest

from costledger.errors import Invalid, TooLarge
from guilds.models import HOUSE
from pricing.models import Rate
from pricing.sheets.importing import read_sheet
from pricing.tariff import Prices, Tariff
from tests.support.cast import command, set_rate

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
    return [(r.model, r.currency, r.input, r.output, f"{r.effective_at:%F}") for r in rates]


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
        (CSV.encode("utf-16"), "not UTF-8"),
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
    }
    sheet = {"sample_spec": entry, "acme/big": entry, "alias": {"alias_of": "big"}, "art": {}}
    big, art = read_sheet(json.dumps(sheet).encode(), "sheet").offers
    assert (big.model, art.terms) == ("big", None)
    assert big.terms.tariff() == Tariff(
        Prices(333_333, 15_000_000), 200_000, Prices(6_000_000, 15_000_000)
    )
    assert big.left_out == [
        "input_cost_per_token_batches",
        "the input price is rounded to 0.333333 per million",
    ]


def test_a_model_that_several_vendors_price_must_be_chosen(load):
    def vendor(name, price):
        return {"id": name, "models": [{"id": "open", "prices": {"input_mtok": price}}]}

    sheet = json.dumps([vendor("a", 1), vendor("b", 2)])
    with pytest.raises(Invalid, match="--from: a, b"):
        load(sheet, "--model", "open")
    assert "input 2" in load(sheet, "--model", "open", "--from", "b")


def test_the_litellm_sample(load, samples):
    content = (samples / "litellm-prices-sample.json").read_bytes()
    listed = json.loads(content)
    for offer in read_sheet(content, "sheet").offers:
        if (price := listed[offer.listed_as].get("input_cost_per_token")) is not None:
            assert float(offer.terms.per_million) == pytest.approx(price * 1e6, abs=1e-6)
    assert "above 256,000 tokens: input 0.25" in load(content, "--model", "qwen-flash")


def test_the_genai_prices_sample(load, samples):
    content = (samples / "genai-prices-data.json").read_bytes()
    assert all(offer.terms or offer.left_out for offer in read_sheet(content, "sheet").offers)
    load(content, "--model", "claude-opus-4-6", "gpt-4o")
    opus, gpt = (rate.tariff for rate in Rate.objects.of("tea").order_by("model"))
    assert opus == Tariff(Prices(5_000_000, 25_000_000, 500_000, 6_250_000, 10_000_000))
    assert gpt.base.input == 2_500_000
