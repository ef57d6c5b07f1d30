from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from costledger import wire
from pricing.money import readable, to_decimal_string, to_micros
from pricing.rates.shapes import RateTerms
from pricing.tariff import Prices, Tariff, Usage
from tests.support.cast import RATE_P


def tariff(**fields):
    return wire.convert({"model": "m", "currency": "USD"} | fields, RateTerms).tariff()


P = tariff(**RATE_P)
counts, prices = st.integers(0, wire.MAX_COUNT), st.integers(0, 10**15 - 1)


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        pytest.param(Usage(17_903, 0, 17_817), 5_603, id="cached tokens are charged once"),
        pytest.param(Usage(0, 977, reasoning_tokens=768), 14_655, id="reasoning is part of output"),
        pytest.param(Usage(250_000, 0, 240_000), 204_000, id="cache reads count toward the tier"),
        pytest.param(Usage(200_000, 0), 600_000, id="the tier starts above its threshold"),
        pytest.param(Usage(200_001, 2), 1_200_051, id="the tier reprices the whole request"),
        pytest.param(Usage(0, 0), 0, id="zero is a cost"),
    ],
)
def test_covered_costs(usage, cost):
    charge = P.charge(usage)
    assert (charge.cost_micros, charge.gaps) == (cost, [])


@pytest.mark.parametrize(("tokens", "cost"), [(300, 13), (11, 0), (12, 1), (250, 11)])
def test_it_rounds_half_up(tokens, cost):
    assert tariff(perMillion="0.042").charge(Usage(tokens)).cost_micros == cost


@pytest.mark.parametrize(
    ("rate", "usage", "cost"),
    [
        (tariff(perMillion="1"), Usage(10, 5), 10),
        (P, Usage(10, None), 30),
        (tariff(perMillion="1"), Usage(10, 0, cache_write_tokens=4), 10),
        (P, Usage(10, 0, long_cache_write_tokens=4), 30),
        (P, Usage(10, 0, cache_read_tokens=20), 6),
        (
            tariff(perMillion="1", outputPerMillion="2", tier={"above": 5, "perMillion": "3"}),
            Usage(10, 1),
            32,
        ),
    ],
)
def test_a_missing_part_of_the_bill_is_a_gap(rate, usage, cost):
    charge = rate.charge(usage)
    assert (charge.cost_micros, len(charge.gaps)) == (cost, 1)


def test_what_is_no_gap():
    plain = tariff(perMillion="1")
    assert plain.charge(Usage(10, 5), free_output=True).gaps == []
    assert plain.charge(Usage(10, 0, cache_read_tokens=4)).gaps == []
    assert P.charge(Usage(10, None), has_output=False).gaps == []


def test_unknown_usage_has_no_cost():
    assert P.charge(Usage(None, 5)) is None


@given(counts, counts, prices, prices)
def test_cost_agrees_with_fractions(inputs, outputs, input_price, output_price):
    cost = Tariff(Prices(input_price, output_price)).charge(Usage(inputs, outputs)).cost_micros
    error = cost - Fraction(inputs * input_price + outputs * output_price, 10**6)
    assert Fraction(-1, 2) < error <= Fraction(1, 2)


@given(st.lists(st.integers(0, 100_000), min_size=5, max_size=5), st.integers(0, 200_000))
def test_no_call_within_its_bounds_costs_more_than_the_worst_case(parts, spare):
    fresh, read, write, long, output = parts
    usage = Usage(fresh + read + write + long, output, read, write, long)
    assert P.charge(usage).cost_micros <= P.worst_case_micros(usage.input_tokens + spare, output)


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
