from playwright.sync_api import expect

from attempts.alerts.delivery import raise_event
from tests.browser.conftest import serious_findings
from tests.support.cast import set_rate


def edit(page, subject):
    page.goto("/g/tea/limits")
    page.get_by_label(f"Edit the limits of {subject}").click()


def save(page):
    page.get_by_role("button", name="Save limits").click()


def test_every_form_saves_as_it_opens(bot, admin, sign_in):
    stored = admin.put("/keys/limits", tasks=["a, b"], studentModels=[], training=False)
    page = sign_in("root", operator=True)
    for subject in ("the guild", "the operator's ceiling", "each key", "the key bot"):
        edit(page, subject)
        save(page)
        expect(page.get_by_role("status")).to_have_text("The limits are saved.")
    assert admin.get("/keys/limits") == stored
    assert set(admin.get("/keys/bot/limits").values()) == {None}


def test_a_default_is_set_after_a_mistake_and_one_key_is_exempted(bot, sign_in):
    set_rate(outputPerMillion="2")
    page = sign_in("alice", "admin")
    edit(page, "each key")
    page.get_by_label("Money a day").fill("0.01")
    page.get_by_label("Currency").fill("eur")
    save(page)
    expect(page.get_by_role("alert")).to_contain_text("would refuse every call")
    page.get_by_label("Currency").fill("usd")
    save(page)
    row = page.locator(".row", has=page.get_by_label("Edit the limits of the key bot"))
    expect(row).to_contain_text("0.01 USD a day from the default for each key")
    assert bot.reserve()["refused"] == "budget_exceeded"
    edit(page, "the key bot")
    expect(page.get_by_text("Default: 0.01 USD a day.")).to_be_visible()
    page.get_by_label("Default limits").select_option(label="Exempt: take none")
    save(page)
    expect(row).to_contain_text("Exempt from the defaults")
    expect(page.get_by_role("row", name="The key bot's daily budget")).to_be_visible()
    assert (bot.reserve()["outcome"], serious_findings(page)) == ("reserved", [])


def test_alerts_are_paged_apart_from_gpu_events(admin, sign_in):
    for number in range(21):
        raise_event("tea", str(number), f"Alert {number}.")
    for state in ("up", "down") * 11:
        admin.ok("POST", "/cost/endpoint", {"state": state, "perHour": "1"})
    page = sign_in("mo", "moderator")
    page.goto("/g/tea/limits")
    events = page.locator("#events .row")
    expect(events.first).to_contain_text("Alert 20.")
    page.get_by_role("link", name="Older").click()
    expect(events).to_contain_text(["Alert 0."])
    page.get_by_role("link", name="GPU time").click()
    page.get_by_role("link", name="Older").click()
    expect(events).to_contain_text(["Endpoint closed", "Endpoint opened"])
