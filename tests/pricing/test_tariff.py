from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from costledger import clock, wire
from costledger.errors import Invalid
from pricing.lines import Line
from pricing.money import readable, to_decimal_string, to_micros
from pricing.rates.shapes import RateTerms
from pricing.tariff import Tariff
from pricing.units import INPUT, OUTPUT, UNITS
from pricing.usage import Usage, UsageJson
from tests.support.cast import RATE_P, line


def tariff(**fields):
    return wire.convert({"model": "m", "currency": "USD"} | fields, RateTerms).tariff()


P = tariff(**RATE_P)
counts, prices = st.integers(0, wire.MAX_COUNT), st.integers(0, 10**15 - 1)


def used(**quantities):
    return wire.convert(quantities, UsageJson).usage()


def charge(rate, usage, at="12:00", **options):
    return rate.charge(usage, clock.parse_time(f"2027-01-04T{at}", "at"), **options)


def covered_cost(rate, usage, at="12:00"):
    charged = charge(rate, usage, at)
    assert charged.gaps == []
    return charged.cost_micros


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        pytest.param(Usage(17_903, 0, 17_817), 5_603, id="cached tokens are charged once"),
        pytest.param(Usage(0, 977, reasoning_tokens=768), 14_655, id="reasoning is part of output"),
        pytest.param(Usage(250_000, 0, 240_000), 204_000, id="cache reads count toward the tier"),
        pytest.param(Usage(200_000, 0), 600_000, id="the tier starts above its threshold"),
        pytest.param(Usage(200_001, 2), 1_200_051, id="the tier reprices the whole request"),
        pytest.param(Usage(0, 0), 0, id="zero is a cost"),
        pytest.param(
            Usage(100, 0, 50, others={"inputImageTokens": 60, "inputTextTokens": 40}),
            165,
            id="text and images are input like any other",
        ),
    ],
)
def test_covered_costs(usage, cost):
    assert covered_cost(P, usage) == cost


@pytest.mark.parametrize(("tokens", "cost"), [(300, 13), (11, 0), (12, 1), (250, 11)])
def test_it_rounds_half_up(tokens, cost):
    assert covered_cost(tariff(perMillion="0.042"), Usage(tokens)) == cost


VOICE = tariff(
    perMillion="4",
    cacheReadPerMillion="0.4",
    outputPerMillion="16",
    lines=[
        line("inputAudioTokens", "32"),
        line("cacheAudioReadTokens", "0.5"),
        line("outputAudioTokens", "64"),
    ],
)
SPOKEN = {"inputTokens": 1000, "outputTokens": 100, "inputAudioTokens": 600, "cacheReadTokens": 300}
TEN = {"inputTokens": 10, "outputTokens": 0}
HALF_TIER = tariff(perMillion="1", outputPerMillion="2", tier={"above": 5, "perMillion": "3"})
EAR = tariff(lines=[line("audioSeconds", "1"), line("requests", "0.5")])
ART = tariff(perMillion="0", outputPerMillion="0", lines=[line("images", "0.04")])


@pytest.mark.parametrize(
    ("rate", "usage", "cost", "gap"),
    [
        (tariff(perMillion="1"), Usage(10, 5), 10, "no price for output tokens"),
        (P, Usage(10, None), 30, "count of output tokens is unknown"),
        (tariff(perMillion="1"), Usage(10, 0, cache_write_tokens=4), 10, "cache write tokens"),
        (P, Usage(10, 0, long_cache_write_tokens=4), 30, "long cache write tokens"),
        (P, Usage(10, 0, cache_read_tokens=20), 6, "add up to more"),
        (HALF_TIER, Usage(10, 1), 32, "output tokens above 5 input tokens"),
        (P, used(**TEN, inputAudioTokens=4), 30, "input audio tokens"),
        (P, used(**TEN, webSearches=2), 30, "web searches"),
        (P, used(**TEN, serviceTier="flex"), 30, "flex service tier"),
        (P, used(**TEN, region="US"), 30, "the region us"),
        (VOICE, used(**SPOKEN), 21_320, "how many of the input audio tokens were cache read"),
        (tariff(perMillion="1", lines=[line("images", "1")]), used(images=1), 10**6, "of input"),
        (EAR, used(requests=1), 500_000, "count of audio seconds is unknown"),
        (EAR, used(inputTokens=0, outputTokens=0, requests=1), 500_000, "count of audio seconds"),
        (ART, used(**TEN), 0, "count of images is unknown"),
        (P, Usage(0, 10, reasoning_tokens=5000), 150, "parts of the output tokens"),
        (P, used(**TEN, inputImageTokens=5000), 30, "parts of the input tokens"),
        (EAR, Usage(10), None, "no price for input tokens"),
        (P, Usage(None, 5), None, "No usable count"),
    ],
)
def test_a_missing_part_of_the_bill_is_a_named_gap(rate, usage, cost, gap):
    charged = charge(rate, usage)
    assert (charged.cost_micros, [gap in words for words in charged.gaps]) == (cost, [True])


def test_what_is_no_gap():
    assert covered_cost(tariff(perMillion="1"), Usage(10, 0, cache_read_tokens=4)) == 10
    assert covered_cost(tariff(perMillion="1", outputPerMillion="0"), Usage(10)) == 10
    assert covered_cost(P, used(**TEN, serviceTier="Default", webSearches=0)) == 30
    assert covered_cost(P, used(**TEN, serviceTier="", region="")) == 30
    assert covered_cost(ART, used(**TEN, images=0)) == 0
    assert covered_cost(tariff(perMillion="1", lines=[line("images", "1")]), Usage(10)) == 10
    assert charge(P, Usage(10, None), has_output=False).gaps == []


@pytest.mark.parametrize(
    ("writes", "short", "long"),
    [
        ({"cacheWriteTokens": 900, "longCacheWriteTokens": 900}, 900, 900),
        ({"cacheWriteTokens": 0, "cacheWrite5mTokens": 900}, 900, None),
        ({"cacheWriteTokens": 900, "cacheWrite1hTokens": 900}, 0, 900),
        ({"cacheWriteTokens": 900, "cacheWrite5mTokens": 300, "cacheWrite1hTokens": 600}, 300, 600),
        ({"cacheWriteTokens": 300, "cacheWrite1hTokens": 600}, 300, 600),
    ],
)
def test_each_cache_write_counts_once_under_either_name(writes, short, long):
    usage = used(**writes)
    assert (usage.cache_write_tokens, usage.long_cache_write_tokens) == (short, long)


def test_a_count_includes_its_parts_and_no_token_is_charged_twice():
    charged = charge(VOICE, used(**SPOKEN, cacheAudioReadTokens=200, outputAudioTokens=70))
    assert {each.unit.name: each.quantity for each in charged.lines} == {
        "inputTokens": 300,
        "cacheReadTokens": 100,
        "inputAudioTokens": 400,
        "cacheAudioReadTokens": 200,
        "outputTokens": 30,
        "outputAudioTokens": 70,
    }
    assert (charged.cost_micros, charged.gaps) == (1200 + 40 + 12_800 + 100 + 480 + 4480, [])


@pytest.mark.parametrize(
    ("priced", "usage", "cost"),
    [
        (line("inputCharacters", "15"), {"inputCharacters": 1200}, 18_000),
        (line("images", "0.04"), {"images": 3}, 120_000),
        (line("audioSeconds", "0.0001"), {"audioSeconds": 12.345}, 1235),
        (line("audioSeconds", "0.04", per=3600), {"inputAudioSeconds": 100}, 1111),
        (line("outputTokens", "2"), {"outputTokens": 50}, 100),
        (line("outputReasoningTokens", "2"), {"outputReasoningTokens": 50}, 100),
        (line("webSearches", "10", per=1000), {"webSearches": 3}, 30_000),
    ],
)
def test_a_cost_needs_no_input_tokens(priced, usage, cost):
    assert covered_cost(tariff(lines=[priced]), used(**usage)) == cost


CONDITIONS = tariff(
    perMillion="1",
    lines=[
        line("inputTokens", "4", above=300),
        line("inputTokens", "2", above=100),
        line("inputTokens", "3", above=200),
        line("inputTokens", "0.5", serviceTier="batch"),
        line("inputTokens", "0.7", above=200, serviceTier="batch"),
        line("inputTokens", "1.1", region="us"),
        line("inputTokens", "0.25", hours="16:30-00:30"),
        line("webSearches", "0.01"),
    ],
)


@pytest.mark.parametrize(
    ("usage", "at", "cost"),
    [
        ({"inputTokens": 101}, "12:00", 202),
        ({"inputTokens": 250}, "12:00", 750),
        ({"inputTokens": 301}, "12:00", 1204),
        ({"inputTokens": 100, "serviceTier": "batch", "webSearches": 1}, "12:00", 10_050),
        ({"inputTokens": 400, "serviceTier": "batch"}, "12:00", 280),
        ({"inputTokens": 100, "region": "us"}, "12:00", 110),
        *(({"inputTokens": 100}, at, 25) for at in ("16:30", "23:59", "00:29:59")),
        *(({"inputTokens": 100}, at, 100) for at in ("16:29:59", "00:30")),
    ],
)
def test_the_line_with_the_most_conditions_met_wins(usage, at, cost):
    assert covered_cost(CONDITIONS, used(**usage), at) == cost


def test_two_lines_that_fit_equally_well_are_a_gap():
    [gap] = charge(CONDITIONS, used(inputTokens=150, serviceTier="batch")).gaps
    assert "equally well" in gap


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "needs perMillion, or at least one line"),
        ({"lines": [line("moonRocks", "1")]}, "moonRocks"),
        ({"lines": [line("images", "1", per=0)]}, "per"),
        ({"lines": [line("images", "1", hours="25:00-01:00")]}, "16:30-00:30"),
        ({"lines": [line("images", "1", hours="01:00-01:00")]}, "same time"),
        ({"lines": [line("images", "1", serviceTier="turbo")]}, "turbo"),
        ({"lines": [line("inputTokens", "999999", per=1)]}, "too much"),
        ({"perMillion": "1", "lines": [line("inputTokens", "2")]}, "two prices"),
    ],
)
def test_a_bad_rate_is_refused_with_its_cause(fields, cause):
    with pytest.raises(Invalid, match=cause):
        tariff(**fields)


@given(counts, counts, prices, prices, st.integers(1, 10**4))
def test_cost_agrees_with_fractions(inputs, seconds, token_price, second_price, per):
    rate = Tariff([Line(INPUT, token_price, 10**6), Line(UNITS["audioSeconds"], second_price, per)])
    cost = covered_cost(rate, Usage(inputs, others={"audioSeconds": seconds}))
    error = cost - Fraction(inputs * token_price, 10**6) - Fraction(seconds * second_price, per)
    assert Fraction(-1, 2) < error <= Fraction(1, 2)


@given(st.lists(st.integers(0, 100_000), min_size=6, max_size=6), st.integers(0, 200_000))
def test_no_call_within_its_bounds_costs_more_than_the_worst_case(parts, spare):
    _, read, write, long, audio, output = parts
    usage = Usage(
        sum(parts) - output, output, read, write, long, others={"inputAudioTokens": audio}
    )
    for rate in (P, VOICE, CONDITIONS):
        dearest = dict(rate.dearest(usage.input_tokens + spare))
        worst = usage.input_tokens * dearest.pop(INPUT) + output * dearest.pop(OUTPUT, 0)
        assert charge(rate, usage).exact <= worst + sum(dearest.values())


def test_each_unit_comes_after_those_that_include_it():
    order = list(UNITS.values())
    assert all(order.index(whole) < order.index(unit) for unit in order for whole in unit.wholes)


@given(prices)
def test_amounts_survive_being_written(micros):
    assert to_micros(to_decimal_string(micros)) == micros


@pytest.mark.parametrize(
    ("micros", "text"),
    [
        (13, "0.000013"),
        (0, "0.00"),
        (500_000, "0.50"),
        (1_234_565_000, "1,234.57"),
        (-2_000_000, "-2.00"),
    ],
)
def test_small_amounts_stay_readable(micros, text):
    assert readable(micros) == text
