"""Cost over time, by unit, and against the period before."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from attempts.ledger.models import Tracking
from reports.usage import periods
from tests.support import provider as act
from tests.support.cast import RATE_P, call, line, new_id, set_rate
from tests.support.reports import NOW, used

pytestmark = pytest.mark.usefixtures("ago")


def points(admin, query):
    found = admin.get(f"/analytics/series?{query}")["points"]
    return [(p["start"][8:13], p["key"], p["attempts"], p["costMicros"]) for p in found]


def units(admin, query=""):
    report = admin.get(f"/analytics/units?{query}")
    costs = {each["unit"]: (each["quantity"], each["costMicros"]) for each in report["units"]}
    return costs, report["cacheSavedMicros"]


def causes(admin, query=""):
    names = ("changeMicros", "callsMicros", "sizeMicros", "priceMicros")
    rows = admin.get(f"/analytics/changes?{query}")["rows"]
    return [(row["key"], *(row[name] and int(row[name]) for name in names)) for row in rows]


def test_a_series_by_day_and_by_hour_keeps_the_dearest_and_sums_the_rest(bot, admin, ago):
    set_rate()
    correlation = new_id()
    with ago(hours=20):
        bot.record(call(500, task="a", correlationId=correlation), call(1, task="b"), call(2))
    with ago(minutes=31):
        bot.record(call(7, task="a"))
        pending = bot.dispatched(task="a")
    two_days = "range=custom&start=2030-04-15&end=2030-04-17&group=task"
    assert points(admin, f"{two_days}&limit=1") == [
        ("15T16", "a", 1, "500"),
        ("15T16", None, 2, "3"),
        ("16T11", "a", 2, "7"),
    ]
    bot.finalize(pending, 30)
    assert points(admin, "group=task") == [("16T11", "a", 2, "37")]
    assert points(admin, f"{two_days}&correlationId={correlation}") == [("15T16", "a", 1, "500")]
    assert points(admin, "range=7d&group=task&limit=2") == [
        ("15T00", "a", 1, "500"),
        ("15T00", "", 1, "2"),
        ("15T00", None, 1, "1"),
        ("16T00", "a", 2, "37"),
    ]
    assert points(admin, "group=verification") == [("16T11", "false", 2, "37")]


def test_hours_and_units_do_not_read_the_attempts_table(bot, admin):
    set_rate()
    bot.record(call())
    with CaptureQueriesContext(connection) as queries:
        assert points(admin, "") and units(admin)[0]
        assert not any("usage_attempts" in query["sql"] for query in queries)


@pytest.mark.parametrize("route", ["series?", "units?", "changes?", "attempts?sort=cost&"])
def test_a_report_in_one_currency_asks_which(bot, admin, route):
    set_rate()
    set_rate(model="euro", currency="EUR")
    bot.record(call(), call(model="euro"))
    assert "EUR, USD" in admin.send("GET", f"/analytics/{route}").json()["detail"]
    assert '"USD"' not in admin.send("GET", f"/analytics/{route}currency=eur").text
    assert admin.send("GET", f"/analytics/{route}model=none").status_code == 200


def test_cost_by_unit_follows_each_calls_own_prices(bot, admin):
    set_rate(**RATE_P, lines=[line("webSearches", "0.01"), line("inputAudioTokens", "40")])
    cached = {"cacheReadTokens": 600, "cacheWriteTokens": 100}
    [first] = bot.record(used(1000, 10, usage=cached))
    bot.record(
        used(300_000, usage={"cacheReadTokens": 300_000}),
        used(150, usage={"inputAudioTokens": 50, "webSearches": 2}),
    )
    assert units(admin) == (
        {
            "cacheReadTokens": ("300600", "180180"),
            "webSearches": ("2", "20000"),
            "inputAudioTokens": ("50", "2000"),
            "inputTokens": ("400", "1200"),
            "cacheWriteTokens": ("100", "375"),
            "outputTokens": ("10", "150"),
        },
        str(1620 - 75 + 1_620_000),
    )
    assert admin.summary()["costMicros"] == "203905"
    assert units(admin, f"correlationId={first['id']}")[1] == "1545"


def test_a_cache_that_is_only_written_costs_extra(bot, admin, visit):
    set_rate(**RATE_P)
    bot.record(used(100_000, usage={"cacheWriteTokens": 100_000}))
    assert units(admin)[1] == "-75000" and "The cache cost an extra 0.075" in visit().text


def test_a_unit_with_no_price_has_no_cost(bot, admin):
    set_rate()
    bot.record(used(100, 50))
    assert units(admin) == ({"inputTokens": ("100", "100"), "outputTokens": ("50", None)}, None)


def test_a_stated_cost_is_not_divided(sdks, provider, admin):
    provider.script(act.altered(usage={"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.5}))
    sdks.post("/v1/chat/completions")
    report = admin.get("/analytics/units")
    assert report["undividedMicros"] == "500000"
    assert [each["costMicros"] for each in report["units"]] == [None, None]


def test_each_cause_is_told_apart(bot, admin, ago):
    for model in ("busier", "larger", "dearer", "wordier", "gone", "new", "same", "all"):
        set_rate(model=model, outputPerMillion="10")
    set_rate(model="missing", cacheReadPerMillion="0.1")
    set_rate(model="ear", perMillion=None, lines=[line("audioSeconds", "0.0001")])
    with ago(days=1, hours=1):
        names = ("busier", "larger", "dearer", "wordier", "gone", "same", "all")
        bot.record(*(used(1000, model=model) for model in names))
        bot.record(used(1000, model="missing", usage={"cacheReadTokens": 1000}))
        bot.record(call(model="ear", usage={"audioSeconds": 1}))
    for model in ("dearer", "all"):
        set_rate(model=model, perMillion="3", effectiveAt="2030-04-16")
    bot.record(*(used(1000, model="busier") for _ in range(5)), used(4000, model="larger"))
    bot.record(*(used(1000, model=model) for model in ("dearer", "same", "missing")))
    bot.record(used(500, 550, model="wordier"), used(70, model="new"))
    bot.record(used(2000, model="all"), used(2000, model="all"))
    bot.record(call(model="ear", usage={"audioSeconds": 4}))
    assert causes(admin) == [
        ("all", 11_000, 1000, 2000, 8000),
        ("wordier", 5000, 0, 5000, 0),
        ("busier", 4000, 4000, 0, 0),
        ("larger", 3000, 0, 3000, 0),
        ("dearer", 2000, 0, 0, 2000),
        ("gone", -1000, -1000, 0, 0),
        ("missing", 900, 0, 0, 900),
        ("ear", 300, 0, 300, 0),
        ("new", 70, 70, 0, 0),
    ]


@pytest.mark.parametrize(("one_by_one", "before"), [(1000, "110"), (0, "115")])
def test_today_is_compared_with_as_much_of_yesterday(
    bot, admin, ago, monkeypatch, one_by_one, before
):
    monkeypatch.setattr(periods, "MAX_CUT_ONE_BY_ONE", one_by_one)
    set_rate()
    for minutes, tokens in ((200, 100), (10, 10), (-10, 20), (-200, 5000)):
        with ago(days=1, minutes=minutes):
            bot.record(call(tokens))
    bot.record(call(110))
    report = admin.get("/analytics/changes")
    assert (report["beforeEnd"], report["total"]["before"]["costMicros"]) == (
        "2030-04-15T12:30:00.000Z",
        before,
    )


def test_a_few_unknown_calls_are_tolerated_unless_they_are_the_dear_ones(bot, admin, ago):
    set_rate()
    set_rate(model="dear", perMillion="1000")
    with ago(days=1, hours=1):
        bot.record(*(call(task="a") for _ in range(50)), call(model="dear", task="b"))
    bot.record(*(call(task="a") for _ in range(100)), call(None, task="a"))
    assert causes(admin, "task=a") == [("m", 5000, 5000, 0, 0)]
    bot.record(call(None, model="dear", task="b"))
    assert causes(admin) == [("m", 5000, 5000, 0, 0), ("dear", None, None, None, None)]
    for group in ("model", "key"):
        assert admin.get(f"/analytics/changes?group={group}")["total"]["changeMicros"] is None
    assert causes(admin, "group=key") == [("bot", None, None, None, None)]


def test_an_untracked_period_is_not_compared(bot, admin):
    set_rate()
    bot.record(call())
    assert admin.get("/analytics/changes?range=90d")["total"] is None
    Tracking.objects.of("tea").update(started_at=NOW)
    assert admin.get("/analytics/changes")["total"] is None


def test_a_day_with_no_cost_is_compared_in_the_currency_of_the_day_before(bot, admin, ago):
    set_rate()
    set_rate(model="euro", currency="EUR")
    with ago(days=1, hours=1):
        bot.record(call(5, task="a"), call(model="euro"))
    assert admin.send("GET", "/analytics/changes").status_code == 400
    assert causes(admin, "task=a") == [("m", -5, -5, 0, 0)]
