import csv
import io
import random
from datetime import UTC, datetime, timedelta
from unittest.mock import patch
from urllib.parse import urlencode

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reports.pages import dashboard
from reports.usage import listing
from tests.support.cast import browser_of, call, command, line, make_user, new_id, set_rate


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_summary_keeps_currencies_and_unknowns_apart(bot, admin):
    set_rate()
    set_rate(model="euro", currency="EUR")
    bot.record(
        call(100), call(None, outcome="uncertain"), call(None, model="euro"), call(7, model="free")
    )
    bot.dispatched()
    report = admin.get("/analytics/summary")
    euro, usd, unpriced = report["buckets"]
    assert usd == {
        "units": [],
        "key": "summary",
        "currency": "USD",
        "attempts": 3,
        "dispatched": 3,
        "successes": 1,
        "failures": 0,
        "pending": 1,
        "uncertain": 1,
        "unknownUsage": 2,
        "priced": 3,
        "covered": 1,
        "inputTokens": "100",
        "outputTokens": "0",
        "costMicros": "100",
        "estimateStatus": "Partial estimate",
    }
    assert (euro["inputTokens"], euro["costMicros"], euro["estimateStatus"]) == (
        None,
        None,
        "Usage unknown",
    )
    assert (unpriced["currency"], unpriced["inputTokens"], unpriced["costMicros"]) == (
        None,
        "7",
        None,
    )
    assert (unpriced["estimateStatus"], report["partial"]) == ("Rate not configured", True)


def test_zero_usage_and_a_zero_rate_are_not_missing(bot, admin):
    set_rate(perMillion="0")
    bot.record(call(0), call(50))
    assert (admin.summary()["costMicros"], admin.summary()["estimateStatus"]) == ("0", "Estimated")


def test_each_attempt_is_in_exactly_one_utc_day(bot, admin):
    midnight = datetime(2030, 3, 1, tzinfo=UTC)
    for moment in (midnight - timedelta(milliseconds=1), midnight):
        with time_machine.travel(moment, tick=False):
            bot.record(call())
    with time_machine.travel(midnight):
        days = admin.get("/analytics/daily?range=7d")["buckets"]
        assert [(day["key"], day["attempts"]) for day in days] == [
            ("2030-02-28", 1),
            ("2030-03-01", 1),
        ]
        for query in ("", "range=mtd", "range=custom&start=2030-02-28&end=2030-03-01"):
            assert (
                admin.summary(query)["attempts"]
                == len(admin.get(f"/analytics/attempts?{query}")["items"])
                == 1
            )
        assert admin.get("/analytics/summary")["end"] == "2030-03-02T00:00:00.000Z"


@pytest.mark.parametrize(
    ("group", "value", "key"),
    [
        ("model", "other", "other"),
        ("provider", "acme", "acme"),
        ("purpose", "rule_test", "rule_test"),
        ("verification", True, "true"),
        ("outcome", "failure", "failure"),
        ("task", "spam", "spam"),
        ("role", "student", "student"),
        ("analysisKind", "image", "image"),
    ],
)
def test_each_group_is_also_a_filter(bot, admin, group, value, key):
    bot.record(call(1), call(2), call(40, **{group: value}))
    buckets = admin.get(f"/analytics/breakdown?group={group}")["buckets"]
    assert {bucket["key"] == key: bucket["inputTokens"] for bucket in buckets} == {
        True: "40",
        False: "3",
    }
    assert admin.summary(f"{group}={key}")["inputTokens"] == "40"
    assert [
        item["inputTokens"] for item in admin.get(f"/analytics/attempts?{group}={key}")["items"]
    ] == [40]


@pytest.mark.parametrize(
    "query",
    [
        "summary?range=year",
        "summary?range=7d&range=30d",
        "summary?colour=red",
        "summary?start=2027-01-01",
        "summary?range=custom&start=2001-01-01&end=2001-01-02",
        "summary?model=%00",
        "breakdown?group=mode",
        "breakdown?limit=0",
        "breakdown?limit=1001",
        "breakdown?group=day&after=soon",
        "breakdown?group=summary&after=a",
        "breakdown?after=%00",
        "attempts?limit=101",
        "attempts?before=2027-01-01",
        "export?limit=10001",
        "attempts?range=7d&hour=3",
        "attempts?id=abc",
        "series?range=7d&interval=hour",
        "summary?problem=noRate",
    ],
)
def test_a_bad_query_is_a_400(admin, query):
    response = admin.send("GET", f"/analytics/{query}")
    assert (response.status_code, set(response.json())) == (400, {"error", "detail"})


@pytest.mark.parametrize(
    "filters", [{}, {"task": "rare"}, {"task": "common"}, {"outcome": "success"}]
)
def test_pages_hold_every_attempt_once_even_within_one_millisecond(bot, admin, filters):
    chance, recorded = random.Random(1), []
    for days in range(6):
        with time_machine.travel(datetime.now(UTC) - timedelta(days=days), tick=False):
            tasks = chance.choices(["rare", "common"], [1, 6], k=chance.randint(3, 30))
            recorded += bot.record(*(call(task=task) for task in tasks))
    wanted = [a for a in recorded if filters.items() <= a.items()]
    expected = [
        a["id"] for a in sorted(wanted, key=lambda a: (a["startedAt"], a["id"]), reverse=True)
    ]
    listed, cursor = [], {}
    with patch.multiple(listing, FEW_MATCHES=12, PIECE_ROWS=3):
        while cursor is not None:
            query = urlencode({"range": "7d", "limit": 7} | filters | cursor)
            page, sheet = (
                admin.get(f"/analytics/attempts?{query}"),
                admin.send("GET", f"/analytics/export?{query}"),
            )
            ids, cursor = [item["id"] for item in page["items"]], page["next"]
            assert [row["id"] for row in rows_of(sheet.text)] == ids != []
            headers = [sheet.get("X-Next-Before"), sheet.get("X-Next-Before-Id")]
            assert headers == (list(cursor.values()) if cursor else [None, None])
            listed += ids
    assert listed == expected


@pytest.mark.parametrize("by_correlation", [False, True])
@pytest.mark.parametrize(
    ("group", "keys"),
    [
        ("task", [None, "B", "a", "a ", "é"]),
        ("day", ["2030-02-28", "2030-03-01"]),
        ("verification", ["false", "true"]),
        ("outcome", ["failure", "success"]),
        ("summary", ["summary"]),
    ],
)
def test_a_breakdowns_pages_add_up_to_the_whole(bot, admin, group, keys, by_correlation):
    set_rate(lines=[line("webSearches", "0.01")])
    shared = {"correlationId": new_id(), "usage": {"inputTokens": 5, "webSearches": 2}}
    with time_machine.travel(datetime(2030, 2, 28, tzinfo=UTC)):
        bot.record(*(call(task=task, **shared) for task in ("é", "a ", "a", "B", None)))
    with time_machine.travel(datetime(2030, 3, 1, tzinfo=UTC)):
        bot.record(call(task="a", model="free", verification=True, outcome="failure", **shared))
        query = {"range": "7d", "group": group}
        query |= {"correlationId": shared["correlationId"]} if by_correlation else {}
        whole = admin.get(f"/analytics/breakdown?{urlencode(query)}")
        pages, cursor = [], {"limit": 1}
        while cursor:
            page = admin.get(f"/analytics/breakdown?{urlencode(query | cursor)}")
            pages.append(page["buckets"])
            cursor = page["next"] and cursor | page["next"]
    assert [{bucket["key"] for bucket in buckets} for buckets in pages] == [{key} for key in keys]
    assert [bucket for buckets in pages for bucket in buckets] == whole["buckets"]
    assert whole["next"] is None


def test_partial_describes_the_whole_selection_on_every_page(bot, admin):
    set_rate()
    with time_machine.travel(datetime.now(UTC) + timedelta(days=1), tick=False):
        bot.record(call(task="a"), call(task="b"))
        assert not admin.get("/analytics/breakdown?group=task&limit=1")["partial"]
        bot.record(call(None, task="c"))
        assert admin.get("/analytics/breakdown?group=task&limit=1")["partial"]


def test_a_breakdown_has_a_thousand_keys_unless_asked_for_fewer(bot, admin):
    bot.record(*(call(task=f"{number:04}") for number in range(1000)))
    assert admin.get("/analytics/breakdown?group=task")["next"] is None
    bot.record(call(task="last"))
    page = admin.get("/analytics/breakdown?group=task")
    assert (len(page["buckets"]), page["next"]) == (1000, {"after": "0999"})


def test_the_page_shows_the_dearest_of_too_many_models(bot):
    for model, tokens in {"a": 9, "b": 100, "c": 20, "d": 1}.items():
        set_rate(model=model)
        bot.record(call(tokens, model=model))
    bot.record(call(model="unpriced"))
    with patch.multiple(dashboard, EXPANDED_ROWS=2, BREAKDOWN_ROWS=2):
        page = browser_of(make_user("alice", "admin")).get("/g/tea/")
        models = page.context["board"].breakdowns()[0]
    assert ([row.label for row in models.rows], models.more.label) == (["b", "c"], "3 more")


def test_csv_columns_and_empty_cells(bot):
    bot.record(call(None, outcome="uncertain", ruleIds=["a,b", "c"]))
    text = command("export", "tea")
    assert text.startswith(
        "id,correlationId,model,purpose,mode,verification,retry,startedAt,completedAt,outcome,error,"
        "inputTokens,currency,estimatedCostMicros,pricingRevision,analysisKind,ruleIds,"
    )
    [row] = rows_of(text)
    assert (row["inputTokens"], row["estimatedCostMicros"], row["retry"]) == ("", "", "0")
    assert row["ruleIds"] == '["a,b","c"]'


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "|calc", "\uff1d1"])
def test_csv_text_cannot_run_as_a_formula(bot, admin, text):
    bot.record(call(model=text, mode=text, task=text, error=text))
    [row] = rows_of(admin.send("GET", "/analytics/export").text)
    assert {row[name] for name in ("model", "mode", "task", "error")} == {f"'{text}"}


def test_reports_do_not_read_the_attempts_table(bot, admin):
    bot.record(call())
    with CaptureQueriesContext(connection) as queries:
        admin.get("/analytics/breakdown?range=90d&group=task&key=bot")
        statements = [query["sql"] for query in queries]
    assert any("usage_totals" in sql for sql in statements)
    assert not any("usage_attempts" in sql for sql in statements)


@pytest.mark.parametrize(
    ("query", "allowed"),
    [
        ("summary?range=year", "today"),
        ("summary?outcome=ok", "success"),
        ("summary?role=boss", "student"),
        ("breakdown?group=mode", "analysisKind"),
        ("attempts?sort=price", "cost, newest"),
        ("attempts?utm_source=x", "correlationId"),
    ],
)
def test_an_error_lists_what_is_allowed(admin, query, allowed):
    assert allowed in admin.send("GET", f"/analytics/{query}").json()["detail"]


def test_a_refused_item_lists_what_is_allowed(bot):
    assert "rule_test" in bot.record(call(purpose="fun"))[0]["detail"]


def test_only_the_csv_for_excel_has_its_mark_and_guards_labels_that_look_like_numbers(bot, admin):
    labels = ["1234567890123456789", "007", "3-4", "1e5", "42", "日本語"]
    bot.record(*(call(task=task) for task in labels))
    download = browser_of(make_user("mo", "moderator")).get("/g/tea/attempts.csv")
    text = b"".join(download.streaming_content).decode()
    assert text.startswith("\ufeffid,") and text == command("export", "tea", "--excel")
    assert {row["task"] for row in rows_of(text)} == {*(f"'{t}" for t in labels[:4]), *labels[4:]}
    for plain in (admin.send("GET", "/analytics/export").text, command("export", "tea")):
        assert plain.startswith("id,") and {row["task"] for row in rows_of(plain)} == set(labels)
