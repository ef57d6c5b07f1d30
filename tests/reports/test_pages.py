import pytest
from django.contrib import admin as django_admin
from django.db import connection
from django.test.utils import CaptureQueriesContext

from guilds.directory import update_guild
from guilds.models import HOUSE, AuditRecord, Provider
from pricing.models import Rate
from tests.support.cast import RATE_P, Api, browser_of, call, make_user, set_rate
from tests.support.scenes import fill_guild

MARKUP = "<img src=x onerror=a()>"
ADMIN_LISTS = [
    f"/admin/{m._meta.app_label}/{m._meta.model_name}/" for m in django_admin.site._registry
]


@pytest.fixture
def browser(guild):
    return browser_of(make_user("root", operator=True))


def test_markup_shows_as_text(admin, provider, browser):
    update_guild("tea", "test", name=MARKUP, active=True)
    for path in (*fill_guild(admin, MARKUP), "/guilds", "/overview", f"/g/tea/?model={MARKUP}"):
        response = browser.get(path)
        assert "&lt;img src=x" in response.text and "<img src=x" not in response.text, path
        assert "script-src 'self'" in response["Content-Security-Policy"].split("; ")


def test_the_number_of_queries_does_not_grow_with_the_data(admin, provider, browser):
    def counts(paths):
        for path in paths:
            with CaptureQueriesContext(connection) as queries:
                assert browser.get(path).status_code == 200
                yield path, len(queries)

    fill_guild(admin, "another")  # A dimension takes no card until it has two values.
    paths = [*fill_guild(admin, "first"), "/guilds", "/overview", *ADMIN_LISTS]
    before = dict(counts(paths))
    for number in range(4):
        fill_guild(admin, f"model {number}")
    assert dict(counts(paths)) == before


def test_where_rounding_moves_a_total_both_are_shown(bot, browser):
    set_rate(perMillion="0.042")
    bot.record(*(call(300) for _ in range(100)))
    page = browser.get("/g/tea/").text
    assert ">0.0013<" in page and "0.00126 before each attempt is rounded" in page


def test_an_attempt_shows_its_arithmetic(bot, browser):
    set_rate(**RATE_P)
    [attempt] = bot.record(
        call(usage={"inputTokens": 17_903, "cacheReadTokens": 17_817, "outputTokens": 0})
    )
    page = browser.get(f"/g/tea/attempts/{attempt['id']}").text
    assert all(
        f">{figure}<" in page for figure in ("86", "0.0002580", "17,817", "0.0053451", "0.0056030")
    )


def test_a_model_with_no_rate_is_one_click_from_the_form(bot, browser):
    set_rate(model="m-2026-01-01")
    bot.record(call())
    assert 'href="/g/tea/rates/edit?model=m"' in browser.get("/g/tea/rates").text


def test_the_rate_form_saves_every_field(browser):
    form = {
        "model": "m",
        "revision": 0,
        "currency": "eur",
        "per_million": "3",
        "cache_read_per_million": "0.3",
    }
    assert "A tier needs both" in browser.post("/g/tea/rates/edit", form | {"tier_above": 10}).text
    browser.post(
        "/g/tea/rates/edit",
        form | {"tier_above": 10, "tier_per_million": "6", "effective_at": "2030-01-01T09:30"},
    )
    rate = Rate.objects.of("tea").get()
    assert (rate.currency, rate.effective_at.hour) == ("EUR", 9)
    assert (rate.written.cache_read_per_million, rate.written.tier.per_million) == ("0.3", "6")
    assert (
        browser.get("/g/tea/rates/edit?model=m").context["form"].initial["tier_per_million"] == "6"
    )


def test_a_common_price_written_as_a_line_is_shown_in_its_own_field(browser):
    batch = {"unit": "inputTokens", "price": "1", "when": {"serviceTier": "batch"}}
    by_the_thousand = {"unit": "outputTokens", "price": "0.01", "per": 1000}
    lines = [{"unit": "inputTokens", "price": "2"}, batch, by_the_thousand]
    set_rate(perMillion=None, outputPerMillion=None, lines=lines)
    assert 'data-label="Input">2.00<' in browser.get("/g/tea/rates").text
    form = browser.get("/g/tea/rates/edit?model=m").context["form"]
    assert (form.initial["per_million"], form.initial["output_per_million"]) == ("2", None)
    assert [row["price"] for row in form.lines.initial] == ["1", "0.01"]


def test_an_attempt_billed_by_the_second_shows_no_unknown_tokens(bot, browser):
    [attempt] = bot.record(call() | {"usage": {"audioSeconds": 2}})
    page = browser.get(f"/g/tea/attempts/{attempt['id']}").text
    assert ("Audio seconds" in page, "<dt>Tokens" in page) == (True, False)


def test_the_limits_form(admin, bot, browser):
    browser.post(
        "/g/tea/limits/key:bot",
        {"daily_budget": "2.5", "currency": "usd", "tasks": "a, b", "training": "True"},
    )
    limits = {
        name: value for name, value in admin.get("/keys/bot/limits").items() if value is not None
    }
    assert limits == {
        "dailyBudget": "2.5",
        "currency": "USD",
        "tasks": ["a", "b"],
        "training": True,
    }
    assert browser_of(make_user("alice", "admin")).post("/g/tea/limits/ceiling").status_code == 403


def test_deleting_needs_the_guilds_name(bot):
    browser = browser_of(make_user("alice", "admin"))
    assert "not this guild" in browser.post("/g/tea/delete", {"name": "Tea"}).text
    assert browser.post("/g/tea/delete", {"name": "Tea Room"}).url == "/guilds"
    assert (browser.get("/g/tea/").status_code, bot.send("GET", "/scans").status_code) == (404, 401)


def test_the_admin_changes_through_the_audit_log_and_leaves_records_alone(browser, bot):
    set_rate(HOUSE)
    [attempt], fleet = bot.record(call()), Api.service("tea")
    browser.post("/admin/guilds/guild/add/", {"id": "cake", "name": "Cake"})
    browser.post("/admin/guilds/guild/cake/change/", {"name": "Cake"})
    browser.post(
        "/admin/guilds/provider/add/",
        {"name": "p", "protocol": "jev", "base_url": "https://host.example/"},
    )
    assert [each.action for each in AuditRecord.objects.of("cake").order_by("pk")] == [
        "guild.created",
        "guild.changed",
    ]
    assert Provider.objects.get().base_url == "https://host.example"
    assert "1 to 32" in browser.post("/admin/guilds/guild/add/", {"id": "a b", "name": "x"}).text
    assert browser.get("/admin/pricing/rate/add/").url == "/g/@house/rates/edit"
    for path in ("attempts/attempt", "pricing/rate", "guilds/auditrecord", "guilds/apikey"):
        row = browser.get(f"/admin/{path}/").context["cl"].result_list[0].pk
        assert browser.get(f"/admin/{path}/{row}/change/").status_code == 200
        assert {
            browser.post(f"/admin/{path}/{row}/{verb}/").status_code
            for verb in ("change", "delete")
        } == {403}
    browser.post("/admin/guilds/apikey/", {"action": "revoke", "_selected_action": row})
    assert fleet.send("GET", "/scans").status_code == 401
    assert attempt["id"] in browser.get("/admin/attempts/attempt/?q=tea").text


def test_the_limits_form_leaves_untouched_fields_alone(admin, bot, browser):
    admin.put("/keys/bot/limits", tasks=[])
    browser.post("/g/tea/limits/key:bot", {"per_minute": "5"})
    assert admin.get("/keys/bot/limits").items() >= {"perMinute": 5}.items()
    assert bot.reserve()["refused"] == "task_not_allowed"


def test_changing_a_user_is_audited(browser):
    bob = make_user("bob")
    browser.post(f"/admin/auth/user/{bob.pk}/change/", {"username": "bob", "is_superuser": "on"})
    assert AuditRecord.objects.of(HOUSE).get().details == {
        "user": "bob",
        "operator": True,
        "active": False,
    }


def test_the_scan_form(browser):
    form = {"action": "open", "label": "Old", "ceiling": 5}
    assert (
        "must be a time"
        in browser.post("/g/tea/scans", form | {"cutoff": "0001-01-01T00:00+05:00"}).text
    )
    assert "0 of 5 attempts" in browser.post("/g/tea/scans", form, follow=True).text
