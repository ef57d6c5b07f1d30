"""What is said of refusals, and to whom."""

from datetime import timedelta

import pytest
import time_machine

from attempts.limits.refusals import recent_refusals
from costledger import clock
from guilds.models import HOUSE
from tests.limits.conftest import DIME
from tests.support.cast import Api, browser_of, call, command, make_user, new_id, set_rate


@pytest.mark.parametrize(
    ("limits", "title", "code"),
    [
        ({"perMinute": 0}, "limit for each minute", "rate_limited"),
        ({"inFlight": 0}, "limit of attempts in flight", "too_many_in_flight"),
        ({"tasks": ["spam"]}, "list of tasks", "task_not_allowed"),
        ({"dailyAttempts": 0}, "daily quota", "quota_exceeded"),
        ({"currency": "USD", "monthlyBudget": "0"}, "monthly budget", "budget_exceeded"),
        ({"currency": "EUR", "dailyBudget": "9"}, "daily budget", "rate_not_configured"),
    ],
)
def test_each_limit_counts_its_refusals_by_key(bot, admin, limits, title, code):
    set_rate(model="euro", currency="EUR")
    admin.put("/keys/limits", **limits)
    for days in (7, 6):
        with time_machine.travel(clock.now() - timedelta(days=days)):
            bot.reserve()
    bot.batch("reserve", *({"id": new_id(), "model": "m"} for _ in range(2)))
    bot.reserve(), admin.reserve()
    assert admin.get("/limits/status")["refusals"] == [
        {"guild": "tea", "key": key, "limit": f"The key {key}'s {title}", "code": code} | counts
        for key, counts in [
            ("bot", {"today": 3, "last7Days": 4}),
            ("admin", {"today": 1, "last7Days": 1}),
        ]
    ]
    page = browser_of(make_user("mo", "moderator")).get("/g/tea/limits").text
    assert f"The key bot&#x27;s {title}" in page


def test_the_deployments_figures_are_the_operators_alone(bot, admin):
    set_rate(HOUSE, outputPerMillion="1")
    command("limits", "--house", "--set", '{"currency": "USD", "dailyBudget": "7.77"}')
    admin.put("/keys/bot/limits", inFlight=0)
    fleet = Api.service("tea")
    other = Api("42", fleet.key)
    other.put("", name="Other")
    other.record(call(7_730_000))
    refusal, _ = fleet.reserve(**DIME), bot.reserve()
    page = browser_of(make_user("alice", "admin")).get("/g/tea/limits").text
    for text in (refusal["detail"], str(fleet.get("/limits/status")), page):
        assert "daily budget" in text
        assert not any(figure in text for figure in ("7.77", "7.73", "7770000", "7730000"))
    assert [(row.guild, row.key, row.limit) for row in recent_refusals(HOUSE)] == [
        ("tea", "service:fleet", "The deployment's daily budget")
    ]


def test_a_service_key_reads_what_is_left_and_the_breakdown(admin):
    set_rate(HOUSE, outputPerMillion="1")
    admin.put("/limits", currency="USD", monthlyBudget="1")
    fleet = Api.service("tea")
    fleet.record(call(250_000)), fleet.reserve(**DIME)
    [use] = fleet.get("/limits/status")["use"]
    assert (use["spent"], use["held"], use["remaining"]) == ("250000", "100000", "650000")
    assert fleet.get("/limits")["monthlyBudget"] == "1"
    assert fleet.get("/analytics/breakdown")["buckets"][0]["costMicros"] == "250000"
