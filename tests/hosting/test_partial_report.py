"""The cost report where usage is unknown, uptime is missing, or figures need rounding."""

import re
from datetime import timedelta
from decimal import Decimal

import pytest
import time_machine

from reports.hosting.verdict import hours
from tests.hosting.conftest import by, serve
from tests.hosting.test_report import START, at
from tests.support.cast import browser_of, command, make_user, set_rate


@pytest.fixture(autouse=True)
def traveller(router):
    with time_machine.travel(START + timedelta(days=13, minutes=30), tick=False) as traveller:
        yield traveller


@pytest.fixture
def page(router):
    browser = browser_of(make_user("mo", "moderator"))
    return lambda query="": browser.get(f"/g/tea/self-hosting?{query}")


def up(admin, start, end, price="0.3256"):
    interval = {"kind": "student_endpoint", "start": start, "end": end, "perHour": price}
    admin.ok("POST", "/cost/intervals", interval)


def rows_of(response):
    return [
        {row.label: row.amount for row in (*view.rows, view.total)}
        for view in response.context["views"]
    ]


@pytest.mark.parametrize(
    "unknown",
    [by("student", None), by("student", usage={"inputTokens": 1000})],
    ids=["all", "output"],
)
def test_answers_of_unknown_usage_move_neither_threshold(router, admin, unknown):
    up(admin, at(days=13), at(days=13, minutes=30))
    for _ in range(3):
        serve(router, "student", by("student"))
    before = admin.get("/cost")
    for _ in range(3):
        serve(router, "student", unknown | {"id": by("student")["id"]})
    after = admin.get("/cost")
    assert (before["breakEven"], before["crossover"]) == (148, pytest.approx(325_600 / 84))
    assert (after["breakEven"], after["crossover"]) == (before["breakEven"], before["crossover"])
    assert (after["observed"], after["partial"], after["uncostedStudentCalls"]) == (12, True, 3)
    assert "only the costs and baselines that are known" in after["explanation"]


def test_with_no_usage_known_nothing_shows_as_zero(router, admin, page):
    up(admin, at(days=13), at(days=13, minutes=30))
    serve(router, "student", by("student", None))
    serve(router, "teacher", by("teacher", None))
    report = admin.get("/cost")
    assert (report["breakEven"], report["crossover"]) == (None, None)
    assert report["recommendation"] == "insufficient_data"
    assert set(rows_of(page())[0].values()) == {"unknown"}
    assert re.search(r"Total +2 +1 +0.5 +unknown +unknown", command("cost", "report", "tea"))


def test_the_rows_of_each_view_add_up(router, admin, page):
    for day in range(8, 13):
        up(admin, at(days=day), at(days=day, minutes=20), price="1")
    serve(router, "student", by("student", 1_080_000, 0))
    serve(router, "teacher", by("teacher", 1_004_900, 0))
    report = admin.get("/cost")
    parts = ("teacherMicros", "endpointMicros", "jobMicros", "untimedStudentMicros")
    for figures in (report, *report["daily"]):
        assert sum(int(figures[name]) for name in parts) == int(figures["gpuHours"]["totalMicros"])
    assert sum(int(day["endpointMicros"]) for day in report["daily"]) == 1_666_667
    assert report["endpointMicros"] == "1666667"
    for *amounts, total in (rows.values() for rows in rows_of(page())):
        assert sum(map(Decimal, amounts)) == Decimal(total)
    per_token, gpu_hours = (list(rows.values()) for rows in rows_of(page()))
    assert (per_token, gpu_hours) == (["1.00", "0.07", "1.07"], ["1.00", "1.67", "0.07", "2.74"])


def test_idle_time_reads_the_same_everywhere(admin, page):
    up(admin, at(days=12), at(days=12, hours=12, minutes=27))
    assert re.findall("idle for (.*?) hours", page().text) == ["12.4 of its 12.4"] * 2
    assert [hours(each) for each in (0, 0.02, 1.25, 2160)] == ["0", "0.02", "1.2", "2,160"]


def test_with_no_currency_named_the_commonest_is_taken(router, admin):
    admin.put("/cost/settings", currency=None)
    set_rate(model="euro", currency="EUR", outputPerMillion="1")
    for model in ("euro", "euro", "teacher"):
        serve(router, "teacher", by("teacher", model=model))
    assert admin.get("/cost")["currency"] == "EUR"


@pytest.mark.parametrize(
    ("query", "days", "price"),
    [
        ("utm_source=mail&model=m", 7, None),
        ("days=365", 90, None),
        ("days=0&days=soon", 7, None),
        ("range=30d", 30, None),
        ("range=mtd", 14, None),
        ("start=2030-03-14&end=2030-03-14", 1, None),
        ("start=2030-03-01&end=2030-04-01", 14, None),
        ("start=2029-01-01", 90, None),
        ("start=2029-01-01&days=30&perHour=.5", 30, "0.5"),
        ("perHour=1e2", 7, "100"),
        ("perHour=cheap", 7, None),
        ("perHour=1001", 7, None),
    ],
)
def test_the_page_forgives_what_the_api_refuses(admin, page, query, days, price):
    taken = page(query).context["query"]
    assert (taken.days, taken.per_hour) == (days, price)
    assert admin.send("GET", f"/cost?{query}").status_code == 400
