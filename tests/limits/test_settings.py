"""Setting limits, inheriting them, and seeing what is in force."""

import json

import pytest

from attempts.limits.caps import Policy
from attempts.limits.scopes import scopes_counting
from guilds.models import Provider
from tests.support.cast import Api, browser_of, command, make_user, set_rate


def in_force(api, scope):
    rows = [row for row in api.get("/limits/status")["inForce"] if row["scope"] == scope]
    return {row["field"]: (row["value"], row["inheritedFrom"]) for row in rows}


def test_uncapped_is_inherited(bot, admin):
    def may_cap():
        return Policy.of("tea").rules_for(scopes_counting("tea", "bot", False)).may_cap

    assert may_cap()
    admin.put("/keys/limits", uncapped="refuse")
    assert not may_cap()
    admin.put("/keys/bot/limits", uncapped="cap")
    assert may_cap()


def test_an_exempt_key_takes_no_default_but_keeps_its_own_and_the_guilds(bot, admin):
    admin.put("/limits", dailyAttempts=2)
    admin.put("/keys/limits", dailyAttempts=0, tasks=[], training=True)
    admin.put("/keys/bot/limits", inFlight=5)
    default = "the default for each key"
    assert in_force(admin, "key:bot") == {
        "dailyAttempts": (0, default),
        "inFlight": (5, None),
        "tasks": ([], default),
        "training": (True, default),
    }
    admin.put("/keys/bot/limits", exempt=True)
    assert in_force(admin, "key:bot") == {"inFlight": (5, None), "training": (True, default)}
    assert [bot.reserve().get("refused") for _ in range(3)] == [None, None, "quota_exceeded"]
    for path in ("/limits", "/keys/limits"):
        assert "cannot be set" in admin.send("PUT", path, {"exempt": True}).json()["detail"]


def test_the_operator_exempts_one_guild_from_the_default_ceiling():
    fleet = Api.service("tea")
    command("limits", "--house", "--ceiling", "--set", '{"dailyAttempts": 0}')
    default = "the operator's default for each guild"
    assert in_force(fleet, "ceiling") == {"dailyAttempts": (0, default)}
    command("limits", "tea", "--ceiling", "--set", '{"exempt": true}')
    assert fleet.reserve()["outcome"] == "reserved"


def test_student_only_takes_the_cheapest_model_unless_it_is_told(bot, admin):
    set_rate(model="dear", outputPerMillion="75")
    set_rate(model="embedding", perMillion="0.1")
    assert admin.put("/limits", mode="student_only", dailyAttempts=0)["studentModels"] == ["m"]
    assert "refused" in bot.reserve(role="student", model="dear")
    admin.put("/keys/limits", studentModels=["m"])
    admin.put("/keys/bot/limits", mode="student_only")
    admin.put("/keys/limits", studentModels=None)
    assert admin.get("/limits/status")["warnings"] == [
        "The key bot's limits admit no student: no model is named as one."
    ]


@pytest.mark.parametrize("path", ["/limits", "/keys/limits", "/keys/bot/limits"])
def test_a_script_may_set_a_budget_before_its_rates_and_is_warned(bot, admin, path):
    admin.put(path, currency="eur", monthlyBudget="5")
    assert "no rate is in EUR" in admin.get("/limits/status")["warnings"][0]


def test_a_budget_that_loses_its_rates_is_pointed_out_and_blocks_no_other_change(admin):
    admin.put("/limits", currency="USD", dailyBudget="1")
    set_rate(currency="EUR")
    admin.put("/limits", currency="USD", dailyBudget="1", dailyAttempts=5)
    assert admin.get("/limits/status")["warnings"] == [
        "The guild's daily budget refuses every call: no rate is in USD."
    ]
    Provider.objects.create(name="listed", protocol="openai", preset="openai", list_prices=True)
    assert admin.get("/limits/status")["warnings"] == []


def test_a_budget_may_come_before_the_first_rate_with_a_warning(admin):
    Api.service("tea")
    command("limits", "tea", "--ceiling", "--set", '{"currency": "USD", "dailyBudget": "1"}')
    assert json.loads(command("limits", "tea", "--status"))["warnings"] == [
        "The operator's daily ceiling refuses every call: no rate is in USD."
    ]


def test_budgets_in_two_currencies_are_pointed_out(bot, admin):
    set_rate(model="euro", currency="EUR")
    admin.put("/limits", currency="USD", dailyBudget="1")
    admin.put("/keys/bot/limits", currency="EUR", dailyBudget="1")
    page = browser_of(make_user("mo", "moderator")).get("/g/tea/limits").text
    assert page.count("daily budget is in USD. No call can pass both.") == 1
