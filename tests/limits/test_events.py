"""Which events quotas and budgets raise."""

from datetime import UTC, datetime

import pytest
import time_machine

from attempts.ledger.steps import Record
from attempts.ledger.transaction import commit
from attempts.limits.models import Event
from guilds.models import HOUSE
from tests.ledger.test_races import BOT, DONE, race, reserve
from tests.limits.conftest import DIME
from tests.support.cast import Api, call, command, set_rate


def told(guild_id="tea"):
    """A threshold as its percentage, and a refusal as its cause."""
    ends = [event.identity.split("|")[-1] for event in Event.objects.of(guild_id).order_by("pk")]
    return [int(end) if end.isdigit() else end for end in ends]


def test_20_writers_raise_each_event_once_in_each_period(admin):
    admin.put("/limits", currency="USD", dailyBudget="0.0024")
    for day, raised in [(1, [50, 80]), (2, [50, 80, 50, 80])]:
        with time_machine.travel(datetime(2030, 1, day, tzinfo=UTC)):
            race(
                lambda _: commit([Record(caller=BOT, item=reserve().item, completion=DONE)]),
                range(20),
            )
        assert told() == raised


def test_thresholds_are_configurable(bot, admin, settings):
    settings.ALERT_PERCENTS = [25]
    admin.put("/limits", dailyAttempts=4)
    bot.record(call())
    assert [event.message for event in Event.objects.of("tea")] == [
        "The guild's daily quota has reached 25%: 1 attempt of 4 attempts used."
    ]


@pytest.mark.parametrize(
    ("tokens", "later"), [(100_000, [50, 80, 100, "used_up"]), (99_000, [50, 80, "used_up"])]
)
def test_a_refusal_by_holds_does_not_hide_that_the_money_is_gone(bot, admin, tokens, later):
    admin.put("/limits", currency="USD", dailyBudget="0.1")
    attempt = bot.dispatched(**DIME)
    assert told() == []
    bot.reserve(**DIME), bot.reserve(**DIME)
    assert Event.objects.of("tea").get().message == (
        "The guild's daily budget is refusing calls, because holds take up what is left: "
        "0.00 USD of 0.10 USD used."
    )
    bot.finalize(attempt, tokens)
    bot.reserve(**DIME), bot.reserve(**DIME)
    assert told() == ["holds", *later]


def test_a_dear_call_and_an_unpriced_one_are_each_told_once(bot, admin):
    admin.put("/limits", currency="USD", dailyBudget="0.01")
    for _ in range(2):
        bot.reserve(**DIME), bot.reserve(model="unpriced")
    assert told() == ["too_dear", "unpriced"]


def test_a_changed_budget_tells_only_of_thresholds_that_it_has_yet_to_pass(bot, admin):
    for budget, tokens, news in [
        ("1", 900_000, [50, 80]),
        ("1.1", 1, []),
        ("1.5", 1, []),
        ("1.5", 300_000, [80]),
        ("10", 1, []),
        ("10", 4_000_000, [50]),
        ("5", 1, [100]),
    ]:
        before = told()
        admin.put("/limits", currency="USD", monthlyBudget=budget)
        bot.record(call(tokens))
        assert told() == before + news, budget


def test_keys_whose_names_differ_in_case_are_told_apart(bot, admin):
    keys = [bot, Api.with_new_key("tea", "client", "BOT")]
    for key in keys:
        key.record(call(), call())
    admin.put("/keys/limits", dailyAttempts=4)
    for key in keys:
        key.record(call())
    assert told() == [50, 50]


def test_the_operator_hears_of_each_guild_that_reaches_its_ceiling(guild):
    set_rate(HOUSE)
    command("limits", "--house", "--ceiling", "--set", '{"dailyAttempts": 2}')
    fleet = Api.service("tea")
    other = Api("42", fleet.key)
    other.put("", name="Other")
    fleet.reserve()
    assert (told(), told(HOUSE)) == ([50], [])
    for api in (fleet, fleet, fleet, other, other):
        api.reserve()
    assert told() == [50, 80, 100, "used_up"]
    assert [event.message.split(": ")[:2] for event in Event.objects.of(HOUSE).order_by("pk")] == [
        ["Tea Room (tea)", "The operator's daily ceiling has reached 100%"],
        ["Tea Room (tea)", "The operator's daily ceiling is refusing calls, because it is used up"],
        ["Other (42)", "The operator's daily ceiling has reached 100%"],
    ]
