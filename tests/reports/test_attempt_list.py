"""Finding and ranking attempts."""

import random
from urllib.parse import urlencode

import pytest

from guilds.directory import create_guild
from reports.pages import controls
from tests.support.cast import Api, call, new_id, set_rate
from tests.support.reports import link, used, words


def ids(response):
    return [str(row.attempt.uuid) for row in response.context["rows"]]


@pytest.mark.parametrize("filters", [{}, {"task": "a"}, {"problem": "notCovered"}])
def test_pages_by_cost_hold_each_costed_attempt_once_in_order(bot, admin, ago, filters):
    set_rate()
    chance, recorded = random.Random(1), []
    for days in range(9):
        with ago(days=days):
            sizes = chance.choices([0, 9, 9, 10, 100, 2**53 - 1], k=8)
            calls = (used(n, chance.choice([0, 1]), task=chance.choice("ab")) for n in sizes)
            recorded += bot.record(*calls, call(None), call(model="unpriced"))
    wanted = [
        each
        for each in recorded[:70]
        if each["costMicros"] and each["task"] == filters.get("task", each["task"])
        if not ("problem" in filters and each["covered"])
    ]
    listed, cursor = [], {}
    while cursor is not None:
        query = urlencode({"range": "7d", "sort": "cost", "limit": 5} | filters | cursor)
        page = admin.get(f"/analytics/attempts?{query}")
        listed, cursor = listed + page["items"], page["next"]
    assert sorted(each["id"] for each in listed) == sorted(each["id"] for each in wanted)
    costs = [int(each["costMicros"]) for each in listed]
    assert costs == sorted(costs, reverse=True)


def test_the_page_by_cost_picks_a_currency_and_says_what_it_leaves_out(bot, visit):
    set_rate()
    set_rate(model="euro", currency="EUR")
    small, large, euro, unknown = bot.record(call(9), call(100), call(50, model="euro"), call(None))
    page = visit(f"attempts?sort=cost&before=2030-01-01&beforeId={new_id()}")
    assert ids(page) == [large["id"], small["id"]]
    assert ids(visit("attempts" + link(page, "EUR 0.00005"))) == [euro["id"]]
    assert ids(visit("attempts" + link(page, "See those not covered"))) == [unknown["id"]]


@pytest.mark.parametrize("sort", ["newest", "cost"])
def test_an_hour_lists_its_own_attempts(bot, ago, visit, sort):
    set_rate()
    with ago(hours=1):
        [earlier] = bot.record(call())
    bot.record(call())
    page = visit(f"attempts?range=today&hour=11&sort={sort}")
    assert ids(page) == [earlier["id"]] and len(ids(visit("attempts" + link(page, "7 days")))) == 2


def test_an_id_is_found_outside_the_range_and_only_in_its_guild(bot, ago, visit):
    correlation = new_id()
    with ago(days=60):
        alone, *pair = bot.record(call(), *(call(correlationId=correlation) for _ in range(2)))
    for text in (alone["id"], f" {alone['id'][:8].upper()} ", alone["id"].replace("-", "")):
        assert str(visit(f"attempts?find={text}").context["attempt"].uuid) == alone["id"]
    assert set(ids(visit(f"attempts?find={correlation}"))) == {each["id"] for each in pair}
    create_guild("other", "Other", "test")
    [foreign] = Api.with_new_key("other", "client").record(call())
    assert "No attempt or correlation" in words(visit(f"attempts?find={foreign['id']}"))
    assert "That is not an id" in words(visit("attempts?find=gpt"))


def test_a_duration_is_known_only_for_a_call_that_was_watched(bot, ago, visit):
    with ago(milliseconds=2340):
        started = bot.dispatched()
    durations = [
        each["durationMs"] for each in (started, bot.finalize(started), *bot.record(call()))
    ]
    assert durations == [None, 2340, None] and "2.3 s" in words(visit("attempts"))


def test_a_call_that_never_left_does_not_blame_the_provider(bot, visit):
    set_rate()
    cancelled = bot.finalize(bot.reserve(), None, outcome="failure")
    unreached = bot.finalize(bot.dispatched(), None, outcome="failure", error="connect_failed")
    for attempt in (cancelled, unreached, bot.reserve()):
        text = words(visit(f"attempts/{attempt['id']}"))
        assert "Not sent" in text and "reported" not in text and "unknown" not in text


@pytest.mark.parametrize("limit", ["MAX_OPTIONS", "MAX_COMBINATIONS"])
def test_a_filter_with_too_many_values_to_list_is_typed(bot, visit, monkeypatch, limit):
    monkeypatch.setattr(controls, limit, 2)
    *_, last = bot.record(*(call(task=task) for task in "abc"))
    assert '<input id="by-task"' in visit("attempts").text
    assert ids(visit("attempts?controls=1&model=&task=c")) == [last["id"]]


def test_a_correlation_that_two_guilds_share_stays_apart(bot, admin):
    create_guild("TEA", "Shouting", "test")
    correlation = new_id()
    [own] = bot.record(call(correlationId=correlation))
    Api.with_new_key("TEA", "client").record(call(correlationId=correlation))
    assert admin.summary(f"correlationId={correlation}")["attempts"] == 1
    for name in ("id", "correlationId"):
        assert admin.get(f"/analytics/attempts?{name}={correlation}")["items"] == [own]
