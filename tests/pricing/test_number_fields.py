from decimal import Decimal

import pytest
from django import forms

from guilds.models import HOUSE
from guilds.pages.numbers import AmountField, CountField
from tests.support.cast import browser_of, make_user
from tests.support.scenes import fill_guild


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        *[
            (text, "0.15")
            for text in ("0,15", "0.15", ".15", ",15", " $0.15 ", "0,150", "0.1500000")
        ],
        ("1 250,50", "1250.5"),
        ("1,250.50", "1250.5"),
        ("1.125", "1.125"),
        ("100", "100"),
        ("-0", "0"),
    ],
)
def test_an_amount_as_people_type_it(typed, value):
    assert f"{AmountField('Price').clean(typed):f}" == value
    assert not AmountField("Price").has_changed(Decimal(value), typed)


@pytest.mark.parametrize(
    ("field", "typed", "message"),
    [
        (AmountField("Price"), "1,250", "is ambiguous"),
        (AmountField("Price"), "1.2.3", "is not a number"),
        (AmountField("Price"), "-1", "greater than or equal to 0"),
        (AmountField("Price"), "1e-999", "no more than"),
        (CountField(), "0,15", "not a whole number"),
        (CountField(), "1.000", "is ambiguous"),
    ],
)
def test_what_is_refused(field, typed, message):
    with pytest.raises(forms.ValidationError, match=message):
        field.clean(typed)


def test_a_count_may_have_groups():
    assert [CountField().clean(text) for text in ("200,000", "200 000", "7")] == [
        200_000,
        200_000,
        7,
    ]


def test_no_page_leaves_a_number_to_the_browser(admin, provider):
    paths, browser = fill_guild(admin, "m"), browser_of(make_user("root", operator=True))
    for path in (*paths, f"/g/{HOUSE}/limits"):
        assert 'type="number"' not in browser.get(path).text, path


def test_a_decimal_comma_in_limits_and_gpu_prices(admin):
    browser = browser_of(make_user("alice", "admin"))
    budget = {"daily_budget": "0,15", "currency": "uds"}
    assert "Did you mean USD?" in browser.post("/g/tea/limits/guild", budget).text
    browser.post("/g/tea/limits/guild", budget | {"currency": "usd"})
    assert admin.get("/limits")["dailyBudget"] == "0.15"
    assert browser.get("/g/tea/self-hosting?perHour=1,55").context["query"].per_hour == "1.55"


def test_a_made_up_currency_that_is_stored_does_not_block_the_form(admin):
    admin.put("/limits", currency="CRD", dailyBudget="1")
    typed = {"daily_budget": "2", "currency": "CRD"}
    browser_of(make_user("alice", "admin")).post("/g/tea/limits/guild", typed)
    assert admin.get("/limits")["dailyBudget"] == "2"
