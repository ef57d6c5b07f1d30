"""Running totals by the hour and by token."""

import random

import pytest

from attempts import retention
from attempts.ledger import itemizing
from attempts.ledger.models import HourTotal, Total
from attempts.ledger.token_costs import from_lines, token_costs
from attempts.ledger.totals import ITEMS
from attempts.ledger.verification import verify
from costledger import clock
from tests.support.cast import RATE_P, attempts, call, line, set_rate

CACHED = {"inputTokens": 1000, "cacheReadTokens": 600, "cacheWriteTokens": 100, "outputTokens": 10}


def forget_itemization():
    """As the migration leaves totals from an earlier release."""
    Total.objects.of("tea").update(**dict.fromkeys(ITEMS, 0))
    HourTotal.objects.of("tea").delete()


def reports(admin):
    return admin.get("/analytics/units"), admin.get("/analytics/series")


@pytest.mark.parametrize(
    "rate",
    [
        {},
        {"outputPerMillion": "15", "cacheReadPerMillion": "0"},
        {"outputPerMillion": "2", "cacheReadPerMillion": "0.1", "cacheWritePerMillion": "1.25"},
        {"lines": [line("outputTokens", "0.5", serviceTier="flex"), line("outputTokens", "3")]},
        {"lines": [line("reasoningTokens", "9"), line("outputTokens", "3")]},
        RATE_P,
    ],
)
def test_the_quick_way_agrees_with_an_attempts_lines(bot, rate):
    set_rate(**rate)
    chance = random.Random(1)
    parts = ("cacheReadTokens", "cacheWriteTokens", "longCacheWriteTokens", "reasoningTokens")
    for _ in range(3):
        usages = [
            {name: chance.choice([0, 70]) for name in chance.sample(parts, chance.randint(0, 4))}
            | {
                "inputTokens": chance.choice([70, 210, 300_000]),
                "outputTokens": chance.choice([None, 90]),
            }
            for _ in range(30)
        ]
        bot.record(*(call(usage=usage) for usage in usages))
    for attempt in attempts():
        costs = token_costs(attempt)
        assert (costs, sum(costs[:4])) == (from_lines(attempt), attempt.cost_exact)


def test_verify_checks_hours_and_token_costs(bot):
    set_rate(**RATE_P)
    bot.finalize(bot.dispatched(), usage=CACHED)
    bot.dispatched()
    assert verify("tea") == []
    HourTotal.objects.of("tea").update(cost_micros=1)
    Total.objects.of("tea").filter(outcome="success").update(cache_saved_exact=1)
    assert verify("tea") == [
        f"{clock.today()}: the cost by unit for m differs from its attempts",
        f"{clock.today()}: the total by the hour for m differs from its attempts",
    ]


def test_cleanup_catches_up_on_totals_from_an_earlier_release(bot, admin):
    set_rate(**RATE_P)
    settled, _ = bot.record(*(call(usage=CACHED, role="student") for _ in range(2)))
    forget_itemization()
    bot.settle(settled, "student")
    bot.record(call(usage=CACHED, role="student"))
    units, series = reports(admin)
    assert (units["undividedMicros"], series["points"][0]["attempts"], verify("tea")) == (
        "3210",
        3,
        [],
    )
    for _ in range(2):
        retention.clean_up()
        units, later_series = reports(admin)
        assert (units["undividedMicros"], units["cacheSavedMicros"]) == ("0", "4635")
        assert (later_series, verify("tea")) == (series, [])


def test_a_commit_and_another_catch_up_may_run_in_the_middle_of_one(bot, admin, monkeypatch):
    set_rate()
    bot.record(call(100))
    forget_itemization()
    locked = itemizing.locked

    def interrupted(guild_id):
        monkeypatch.setattr(itemizing, "locked", locked)
        bot.record(call(20))
        itemizing.catch_up()
        return locked(guild_id)

    monkeypatch.setattr(itemizing, "locked", interrupted)
    itemizing.catch_up()
    assert list(Total.objects.of("tea").values_list("attempts", "itemized")) == [(2, 2)]
    assert (admin.get("/analytics/units")["units"][0]["costMicros"], verify("tea")) == ("120", [])
