from datetime import timedelta

import pytest
import time_machine
from playwright.sync_api import expect

from attempts.ledger.tracking import move_tracking_back
from costledger import clock
from tests.browser.test_connecting import check_looks
from tests.browser.test_journeys import click
from tests.support.cast import call, set_rate

LONG = "accounts/fireworks/models/llama-v3p1-405b-instruct-"
PHONE = {"viewport": {"width": 375, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def spike(bot):
    """A week of traffic, in two currencies. Three days ago, one model's calls were far larger."""
    move_tracking_back("tea", clock.now() - timedelta(days=20))
    for model, currency in ((f"{LONG}a", "USD"), (f"{LONG}b", "USD"), ("euro", "EUR")):
        set_rate(model=model, currency=currency)
    for days in range(1, 7):
        with time_machine.travel(clock.midnight(clock.today()) - timedelta(days=days, hours=-9)):
            tokens = 9_000_000 if days == 3 else 1_000_000
            bot.record(call(tokens, model=f"{LONG}a", task="digest"), call(model="euro"))
            bot.record(
                call(1_000_000, model=f"{LONG}b"), *[call(None, model=f"{LONG}b")][: days == 1]
            )
    day = clock.today() - 3 * clock.DAY
    return f"{day.day} {day:%b}"


def test_the_cause_of_a_spike_is_two_clicks_away(spike, sign_in):
    page = sign_in("mo", "moderator")
    page.get_by_role("link", name=f" {spike}: 10.00 USD").click()
    changed = page.get_by_role("region", name="What changed").get_by_role("row").nth(1)
    expect(changed).to_contain_text(f"{LONG}a Larger calls 1.00 9.00 +8.00", use_inner_text=True)
    check_looks(page)
    page.get_by_role("link", name=f"{spike}, 09:00: 10.00 USD").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("9.00")


def test_the_chart_is_one_stop_for_the_keyboard(spike, sign_in):
    page = sign_in("mo", "moderator", color_scheme="dark")
    page.get_by_role("navigation", name="Divide by").get_by_role("link").last.focus()
    page.keyboard.press("Tab")
    expect(page.locator(".readout")).to_contain_text("1 of 3 attempts not covered")
    for _ in range(2):
        page.keyboard.press("ArrowLeft")
    expect(page.locator(".readout")).to_contain_text(f"{LONG}a9.00")
    check_looks(page)
    page.keyboard.press("Tab")
    expect(page.locator(".legend a").first).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("figcaption")).to_contain_text("by hour")


def test_on_a_phone_a_tap_shows_the_value_and_names_are_whole(spike, sign_in):
    page = sign_in("mo", "moderator", **PHONE)
    page.goto("/g/tea/?range=7d")
    page.get_by_role("link", name=f" {spike}: 10.00 USD").tap()
    expect(page.locator(".readout")).to_contain_text("10.00 USD")
    assert page.url.endswith("range=7d")
    check_looks(page)
    labels = page.locator("#model .bar-label span, .legend a")
    assert labels.evaluate_all("all => all.map(e => e.scrollWidth <= e.clientWidth)") == [True] * 4
    page.get_by_role("link", name="Open this day").tap()
    expect(page.locator("figcaption")).to_contain_text("by hour")


def test_tabs_keep_the_range_the_currency_and_the_filters(spike, sign_in):
    page = sign_in("mo", "moderator")
    click(page, "7 days", "link")
    page.get_by_role("link", name="EUR").click()
    for tab in ("Rates", "Attempts"):
        page.wait_for_load_state()
        click(page, tab, "link")
    expect(page.get_by_role("row")).to_have_count(7)
    page.get_by_label("Currency", exact=True).select_option(label="Any")
    page.get_by_label("Task", exact=True).select_option(label="No task")
    page.get_by_label("Order").select_option(label="Dearest")
    click(page, "Apply")
    expect(page.get_by_role("row").nth(1)).to_contain_text(f"{LONG}b")
    check_looks(page)
    click(page, "Cost & Usage", "link")
    expect(page.locator(".lead .value")).to_have_text("6.00 USD Partial estimate")
    click(page, "1 with usage unknown", "link")
    expect(page.get_by_role("row")).to_have_count(2)


def test_one_day_in_both_boxes_and_a_search(spike, admin, sign_in):
    page = sign_in("mo", "moderator")
    page.get_by_text("Custom").click()
    for box in ("First day", "Last day"):
        page.get_by_label(box).fill(str(clock.today() - 3 * clock.DAY))
    click(page, "Show")
    expect(page.locator(".lead .value")).to_have_text("10.00 USD Estimated")
    click(page, "See these attempts", "link")
    [latest] = admin.get("/analytics/attempts?range=7d&limit=1")["items"]
    page.get_by_role("searchbox").fill(latest["id"])
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"Attempt {latest['id']}")).to_be_visible()


def test_testing_a_credential_leaves_the_steps_and_a_page_is_turned_on(provider, bot, sign_in):
    page = sign_in("alice", "admin", **PHONE)
    page.goto("/g/tea/credentials")
    click(page, "Test jev")
    click(page, "Cost & Usage", "link")
    expect(page.get_by_role("status")).to_contain_text("Waiting for the first call")
    click(page, "Setup", "link")
    expect(page.locator("pre").first).to_contain_text("export TYPESAFE_")
    check_looks(page)
    expect(page.get_by_role("link", name="Self-hosting")).to_have_count(0)
    page.get_by_role("checkbox", name="Self-hosting See").check()
    click(page, "Save")
    expect(page.get_by_role("link", name="Self-hosting")).to_be_visible()
