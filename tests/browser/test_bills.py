"""Reconcile, Self-hosting, Receipts and the API reference, as a person uses them."""

from datetime import timedelta

import pytest
import time_machine
from playwright.sync_api import expect

from costledger import clock
from tests.browser.conftest import serious_findings
from tests.hosting.conftest import by, router, serve
from tests.support.cast import call, command, set_rate

__all__ = ["router"]  # A fixture.

SCREENS = [("light", 1200), ("dark", 375)]


def compare(page, *rows):
    text = "\n".join(rows).replace("TODAY", str(clock.today()))
    file = {"name": "bill.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.get_by_label("Bill", exact=True).set_input_files(file)
    page.get_by_role("button", name="Compare").click()


def check_layout(page, width):
    assert serious_findings(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(("scheme", "width"), SCREENS)
def test_reconciling_unknown_usage(bot, sign_in, scheme, width):
    set_rate(model="euro", currency="EUR")
    bot.record(call(None, provider="OpenAI"), call(700, model="euro", provider="Groq"))
    page = sign_in("mo", "moderator", color_scheme=scheme, viewport={"width": width, "height": 800})
    page.goto("/g/tea/reconcile?utm_source=mail")
    compare(page, "day,model", "TODAY,m")
    expect(page.get_by_text("No header row has the column")).to_be_visible()

    page.get_by_label("Provider").select_option("OpenAI")
    compare(page, "day,model,input_tokens,amount,currency", "TODAY,m,2000,1.5,USD")
    expect(page.get_by_role("region", name="The gap in USD")).to_contain_text("Unknown")
    expect(page.get_by_text("2,000 billed, unknown recorded")).to_be_visible()
    assert "0.00" not in page.inner_text("main")
    check_layout(page, width)

    page.get_by_label("Provider").select_option("Groq")
    compare(page, "day,model,input_tokens", "TODAY,euro,2000")
    expect(page.get_by_role("region", name="Usage")).to_contain_text("+1,300")
    page.get_by_title("That day's attempts").click()
    expect(page.get_by_role("heading", name="Attempts", exact=True)).to_be_visible()


@pytest.mark.parametrize(("scheme", "width"), SCREENS)
def test_self_hosting_and_receipts_with_unknown_usage(router, admin, sign_in, scheme, width):
    with time_machine.travel(clock.now() - timedelta(days=2)):
        serve(router, "student", by("student"))
        serve(router, "student", by("student", None))
    command("receipt", "seal")
    command("receipt", "terms", "tea", "--take-rate", "0.4")
    hour_ago = clock.format_time(clock.now() - timedelta(hours=1))
    admin.ok("POST", "/cost/endpoint", {"state": "up", "perHour": "2", "at": hour_ago})
    page = sign_in("mo", "moderator", color_scheme=scheme, viewport={"width": width, "height": 800})
    page.goto("/g/tea/self-hosting?utm_source=mail&start=2001-01-01")
    by_hour = page.get_by_role("region", name="GPU hours")
    expect(by_hour).to_contain_text("Partial estimate")
    expect(by_hour).to_contain_text("Student calls in hours with no uptime")
    page.get_by_label("Try another price").fill(".5")
    page.get_by_role("button", name="Try", exact=True).click()
    expect(page.get_by_text("If a GPU-hour cost 0.5")).to_be_visible()
    check_layout(page, width)
    page.get_by_role("link", name="Back to the recorded prices").click()
    expect(page.get_by_text("If a GPU-hour cost")).to_have_count(0)

    page.goto("/g/tea/receipts?utm_source=mail")
    expect(page.get_by_role("region", name="Receipts")).to_contain_text("25% of the bound")
    expect(page.get_by_role("region", name="Receipts")).not_to_contain_text("40%")
    check_layout(page, width)


def test_trying_out_the_limits_keeps_them(admin, sign_in):
    limits = admin.put("/limits", currency="USD", monthlyBudget="5")
    page = sign_in("alice", "admin", color_scheme="dark")
    page.goto("/api/docs")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    for section in ("gateway: OpenAI-compatible", "limits"):
        page.get_by_role("link", name=section, exact=True).click()
    expect(page.get_by_text("/v1/chat/completions").first).to_be_visible()
    route = page.locator("#operations-limits-putLimits")
    route.get_by_text("Set the limits named (admin)").click()
    route.get_by_role("button", name="Try it out").click()
    route.get_by_placeholder("guild").fill("tea")
    with page.expect_response("**/api/g/tea/limits") as answer:
        route.get_by_role("button", name="Execute").click()
    assert answer.value.json() == admin.get("/limits") == limits
    page.emulate_media(color_scheme="light")
    expect(page.locator("html")).not_to_have_css("color-scheme", "dark")
