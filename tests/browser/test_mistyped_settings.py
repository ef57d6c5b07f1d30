"""Limits, GPU time and providers, with a decimal comma, a near miss and a stale tab."""

import pytest
from playwright.sync_api import expect

from attempts.hosting.models import GpuInterval
from guilds.models import AuditRecord, Provider
from tests.browser.acting import fill, says, submit, submit_twice, tab
from tests.support.cast import set_rate

HOSTING = "/g/tea/self-hosting/settings"


@pytest.fixture
def root(admin, sign_in):
    return sign_in("root", operator=True)


def test_a_stale_limits_form_undoes_nothing(root, admin):
    set_rate(outputPerMillion="2")
    admin.put("/keys/limits", currency="USD", dailyBudget="9", perMinute=5, inFlight=3)
    page, stale = (tab(root, "/g/tea/limits/keys") for _ in range(2))
    fill(page, Money_a_day="0,15", Attempts_a_minute="", Allowed_tasks="chat")
    page.get_by_label("Traffic may be used for training").select_option(label="No")
    submit_twice(page, "Save limits")
    fill(stale, Attempts_a_day="1,5", Attempts_in_flight="")
    submit(stale, "Save limits")
    fill(stale, Attempts_a_day="77")
    submit_twice(stale, "Save limits")
    limits = admin.get("/keys/limits")
    assert {name: value for name, value in limits.items() if value is not None} == {
        "currency": "USD",
        "dailyBudget": "0.15",
        "dailyAttempts": 77,
        "tasks": ["chat"],
        "training": False,
    }
    assert AuditRecord.objects.of("tea").filter(action="limits.changed").count() == 3


def test_the_teachers_provider_is_spelt_as_calls_spell_it(root, admin, provider):
    admin.put("/cost/settings", jobPerHour="2", fallbackProvider="Elsewhere")
    page = tab(root, HOSTING)
    fill(page, **{"Teacher's provider": "OpenAI", "Jobs, each GPU-hour": "0,15"})
    submit(page, "Save settings")
    saved = admin.get("/cost/settings")
    assert (saved["teacherProvider"], saved["fallbackProvider"]) == ("openai", "Elsewhere")
    page.goto("/g/tea/audit")
    expect(page.get_by_text("job per hour 2 → 0.15")).to_be_visible()


def test_gpu_time_takes_no_mistyped_currency(root, admin):
    refused = admin.send("PUT", "/cost/settings", {"currency": "uds"})
    assert (refused.status_code, "Did you mean USD?" in refused.text) == (400, True)
    [interval] = admin.ok("POST", "/cost/endpoint", {"state": "up", "perHour": "15.5"})["items"]
    page = tab(root, f"/g/tea/self-hosting/intervals/{interval['id']}")
    fill(page, Currency="UDS", **{"Each GPU-hour": "1,55"})
    submit(page, "Save correction")
    says(page, "Did you mean USD?")
    assert GpuInterval.objects.of("tea").get().per_hour_micros == 15_500_000
    fill(page, Currency="usd")
    submit_twice(page, "Save correction")
    says(page, "endpoint at 1.55 USD")


def test_a_provider_is_not_added_beside_its_twin(root, provider):
    page = tab(root, "/admin/guilds/provider/add/")
    fill(page, **{"Name:": "OpenAI", "Base URL:": "http://127.0.0.1:1"})
    page.get_by_label("Protocol:").select_option("openai")
    submit(page, "Save")
    expect(page.get_by_text("A provider named openai exists.")).to_be_visible()
    assert not Provider.objects.filter(name="OpenAI").exists()
