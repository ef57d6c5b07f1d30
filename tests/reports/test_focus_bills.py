"""FOCUS files. The rows are invented, in the wording of the clouds' price lists."""

import csv
import io

import pytest

from costledger.errors import Invalid
from reports.reconciliation.cloud_names import Models
from tests.reports.test_bill_gaps import tokens_of
from tests.reports.test_reconciliation import DAY, lines_of, on_the_day, reconcile
from tests.support.cast import RATE_P, call, set_rate

__all__ = ["on_the_day", "reconcile"]  # Fixtures.

SONNET = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
USUAL = {
    "BilledCost": "1",
    "BillingCurrency": "USD",
    "ChargePeriodStart": f"{DAY}T00:00:00Z",
    "ChargePeriodEnd": "2030-03-15T00:00:00Z",
    "ChargeCategory": "Usage",
    "ServiceCategory": "AI and Machine Learning",
}


def focus(*rows, **shared):
    rows = [USUAL | shared | row for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, {name: None for row in rows for name in row}, restval="NULL")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def charges(column, names, quantity, quantities):
    """110,000 uncached input, 400,000 cached and 20,000 output, at rate P."""
    rows = zip(names, quantities, ("0.33", "0.12", "0.30"), strict=True)
    return [{column: name, quantity: number, "BilledCost": cost} for name, number, cost in rows]


AWS = focus(
    *charges(
        "x_UsageType",
        [f"USE1-MP:USE1_{kind}TokenCount-Units" for kind in ("Input", "CacheReadInput", "Output")],
        "PricingQuantity",
        ("0.11", "0.4", "0.02"),
    ),
    ProviderName="AWS",
    ServiceName="Claude Sonnet 4.5 (Amazon Bedrock Edition)",
    PricingUnit="1M tokens",
)
AZURE = focus(
    *charges(
        "ChargeDescription",
        [
            f"Azure OpenAI - gpt 4o 0806 {kind} glbl - US East 2"
            for kind in ("Inp", "cached Inp", "Outp")
        ],
        "PricingQuantity",
        (110, 400, 20),
    ),
    ServiceProviderName="Microsoft",
    PricingUnit="1K",
    ConsumedQuantity=7,
    ConsumedUnit="Units",
)
GOOGLE = focus(
    *charges(
        "ChargeDescription",
        [
            f"Gemini 2.5 Pro Text {kind} - Predictions"
            for kind in ("Input", "Input Caching", "Output")
        ],
        "ConsumedQuantity",
        (110_000, 400_000, 20_000),
    ),
    ProviderName="Google Cloud",
    ConsumedUnit="count",
)


@pytest.mark.parametrize(
    ("bill", "provider", "model"),
    [
        (AWS, "bedrock", SONNET),
        (AZURE, "azure", "gpt-4o-2024-08-06"),
        (GOOGLE, "vertex", "gemini-2.5-pro"),
    ],
    ids=["aws", "azure", "google"],
)
def test_each_clouds_bill(bot, reconcile, bill, provider, model):
    set_rate(model=model, **RATE_P)
    counts = {"inputTokens": 125_000, "cacheReadTokens": 100_000, "outputTokens": 5000}
    for name in (provider, "openrouter"):
        bot.record(*(call(model=model, provider=name, usage=counts) for _ in range(4)))
    result = reconcile(bill)
    assert (result["providers"], [row["model"] for row in result["rows"]]) == ([provider], [model])
    assert tokens_of(result) == {
        "input": ("110000", "100000"),
        "output": ("20000", "20000"),
        "cacheRead": ("400000", "400000"),
    }
    assert lines_of(result) == {"unrecordedTraffic": 30_000}


KNOWN = [
    *("gpt-4o", "gpt-4o-mini-2024-07-18", "o4-mini", "gpt-5.4-mini", "gpt-5", "gpt-4.5-preview"),
    *(
        SONNET,
        "claude-opus-4-1@20250805",
        "amazon.nova-lite-v1:0",
        "meta.llama3-1-70b-instruct-v1:0",
    ),
    *("gemini-2.5-flash", "gemini-2.5-flash-image", "gemini-2.0-flash-001", "gemini-3-pro-preview"),
    "text-embedding-3-small",
]


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("gpt-4o-0806-Inp-glbl Tokens", "gpt-4o"),
        ("gpt-4o-mini-0718-Outp-regnl Tokens", "gpt-4o-mini-2024-07-18"),
        ("o4-mini 0416 Inp glbl Tokens", "o4-mini"),
        ("5.4 mini cd Inp Gl 1M Tokens", "gpt-5.4-mini"),
        ("GPT 5 Inpt Glbl 1M Tokens", "gpt-5"),
        ("text-embedding-3-small-glbl Tokens", "text-embedding-3-small"),
        ("gpt 5 pro out glbl Tokens", None),
        ("gpt-4o-transcribe-txt-inp-glbl Tokens", None),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", SONNET),
        ("$0.003 per 1,000 input tokens for Claude 4.5 Sonnet in us-east-1", SONNET),
        ("Claude Sonnet 4 (Amazon Bedrock Edition)", None),
        ("Claude Opus 4.1 Input Tokens", "claude-opus-4-1@20250805"),
        ("USE1-NovaLite-input-tokens", "amazon.nova-lite-v1:0"),
        ("USW2-Llama3-1-70B-output-tokens", "meta.llama3-1-70b-instruct-v1:0"),
        ("USW2-Llama3-1-8B-output-tokens", None),
        ("Gemini 2.5 Flash GA Image Input - Predictions", "gemini-2.5-flash"),
        ("Gemini 2.5 Flash Image Image Output - Predictions", "gemini-2.5-flash-image"),
        ("Gemini 2.5 Flash Lite Text Input - Predictions", None),
        ("Generate content input token count gemini 2.0 flash text", "gemini-2.0-flash-001"),
        ("Gemini 3.0 Pro Text Input (Long) - Predictions", "gemini-3-pro-preview"),
    ],
)
def test_a_description_finds_its_model_and_no_relative(text, model):
    assert Models(KNOWN).described_by(text) == model


def test_what_is_not_the_use_of_a_model_is_named_and_left_out(bot, reconcile):
    set_rate()
    bot.record(call(1_000_000))
    tax = {"ChargeCategory": "Tax", "BilledCost": "0.2", "ChargePeriodEnd": "2030-04-01T00:00:00Z"}
    servers = {"ServiceCategory": "Compute", "BilledCost": "900"}
    result = reconcile(focus({"SkuId": "m"}, {"SkuId": "stranger"}, tax, servers))
    assert lines_of(result) == {"unseenModel": 1_000_000}
    assert "other services: 900.00 USD" in str(result["notes"]) and "0.20 USD" in str(
        result["notes"]
    )
    with pytest.raises(Invalid, match="no charges for the use of models"):
        reconcile(focus(servers))


def test_a_file_that_names_no_models_is_compared_by_day(bot, reconcile):
    set_rate()
    bot.record(call(1_000_000, provider="azure"), call(provider="openai"))
    result = reconcile(focus({"ServiceName": "Azure OpenAI"}))
    assert (lines_of(result), result["providers"]) == ({}, ["azure"])


def test_counts_that_cover_part_of_a_models_charges_are_not_compared(bot, reconcile):
    set_rate()
    bot.record(call(2_000_000))
    rows = [{"ConsumedUnit": unit} for unit in ("1M Tokens", "Units")]
    result = reconcile(focus(*rows, ChargeDescription="m input", ConsumedQuantity=1))
    assert (result["tokens"], lines_of(result)) == ([], {})


def test_other_units_and_corrections(bot, reconcile):
    bot.record(call(model="whisper", usage={"audioSeconds": 90}))
    rows = {"ConsumedQuantity": 2}, {"ConsumedQuantity": -0.5, "BilledCost": "-0.25"}
    result = reconcile(focus(*rows, ChargeDescription="Whisper", ConsumedUnit="Minutes"))
    assert (tokens_of(result), lines_of(result)) == (
        {"audioSeconds": ("90", "90")},
        {"unpriced": 750_000},
    )


def test_an_export_in_parts_adds_up_and_a_repeated_one_is_refused(reconcile):
    one, other = (focus({"SkuId": "m", "ResourceId": name}) for name in "ab")
    assert reconcile(one, other)["gaps"][0]["billedMicros"] == "2000000"
    with pytest.raises(Invalid, match="count it twice"):
        reconcile(one, one)


def test_a_monthly_export_is_refused(reconcile):
    with pytest.raises(Invalid, match=r"line 2: .*by day or by hour"):
        reconcile(focus({"ChargePeriodEnd": "2030-04-01T00:00:00Z"}))
