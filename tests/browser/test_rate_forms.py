"""The rate, withdrawal and discount forms as people use them. Costs are in millionths."""

import pytest
from playwright.sync_api import expect

from guilds.models import HOUSE, AuditRecord
from pricing.models import Rate, Withdrawal
from tests.browser.conftest import serious_findings
from tests.pricing.test_list_prices import add_provider, model, take
from tests.support.cast import call, set_rate

EDIT = "/g/tea/rates/edit?model=m"
SAVE = "Save as a new revision"
LATER = "2999-01-01T00:00"


def cost(api, **fields):
    usage = {"inputTokens": 1000, "outputTokens": 100}
    [attempt] = api.record(call(usage=usage, **fields))
    return attempt["costMicros"] and int(attempt["costMicros"])


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).click()


def field(page, label):
    return page.get_by_label(label, exact=True).first


def save(page, start=None, **typed):
    if start is not None:
        field(page, "Effective from (UTC)").fill(start)
    for label, text in typed.items():
        field(page, label).fill(text)
    press(page, SAVE)


def news(page):
    return page.get_by_role("status").inner_text()


def second_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    return tab


def scheduled(admin):
    items = admin.get("/analytics/pricing/history?model=m")["items"]
    rates = [item["rate"] for item in items if item["status"] == "scheduled"]
    return [(rate["effectiveAt"][:10], rate["perMillion"]) for rate in rates]


@pytest.fixture
def page(admin, sign_in):
    """An admin who has opened a rate of 2 for input and 10 for output."""
    set_rate(perMillion="2", outputPerMillion="10")
    page = sign_in("alice", "admin")
    page.goto(EDIT)
    return page


def test_the_defaults_and_a_repeat_change_nothing(page, admin):
    twin = second_tab(page)
    save(page)
    assert "nothing changed" in news(page)
    page.goto(EDIT)
    save(page, Input=".5", Output="0,15")
    save(twin, Input="0.5", Output="0.15")
    assert (news(page), "nothing changed" in news(twin)) == ("Saved m, revision 2.", True)
    assert (cost(admin), Rate.objects.of("tea").count()) == (515, 2)


def test_a_mistyped_schedule_is_corrected_moved_and_cancelled(page, admin):
    save(page, LATER, Input="30")
    assert "It is scheduled for 2999-01-01 00:00" in news(page)
    press(page, "m", "link")
    save(page, Input="3")
    assert (cost(admin), scheduled(admin)) == (3000, [("2999-01-01", "3")])

    press(page, "m", "link")
    assert serious_findings(page) == []
    save(page, "2998-01-01T00:00")
    assert scheduled(admin) == [("2998-01-01", "3")]

    press(page, "m", "link")
    press(page, "Cancel revision 4", "link")
    expect(page.get_by_role("row", name="2998-01-01")).to_contain_text("input 2, output 10")
    assert serious_findings(page) == []
    twin = second_tab(page)
    for tab in (page, twin):
        press(tab, "Withdraw it")
    assert ("already done" in news(twin), scheduled(admin), cost(admin)) == (True, [], 3000)
    press(page, "Use again revision 4", "link")
    save(page)
    assert (scheduled(admin), cost(admin)) == ([("2998-01-01", "3")], 3000)


def test_a_second_change_can_be_scheduled_beside_the_first(page, admin):
    save(page, "2998-01-01T00:00", Input="3")
    page.goto(EDIT)
    save(page, LATER, Input="4")
    press(page, "Save, and keep it too")
    page.goto(EDIT)
    press(page, "Add another change instead", "link")
    save(page, Input="1")
    assert "in force until 2998-01-01" in news(page)
    assert (cost(admin), scheduled(admin)) == (2000, [("2999-01-01", "4"), ("2998-01-01", "3")])


def test_a_correction_at_the_time_that_the_timeline_shows(page, admin):
    set_rate(perMillion="25", outputPerMillion="10", effectiveAt="2021-01-01T09:30:41")
    page.reload()
    shown = page.locator(".in_force [data-label=From]").inner_text()
    save(page, shown.replace(" ", "T"), Input="2.5")
    assert (news(page), cost(admin)) == ("Saved m, revision 3.", 3500)


@pytest.mark.parametrize(
    ("button", "micros", "said"),
    [
        ("Save, and withdraw it", 3500, "Withdrew revision 1"),
        ("Save, and keep it too", 3000, "revision 1 stays in force"),
    ],
)
def test_a_backdated_fix_asks_about_the_revision_after_it(page, admin, button, micros, said):
    save(page, "2019-01-01T00:00", Input="2.5")
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet")
    assert (Rate.objects.of("tea").count(), serious_findings(page)) == (1, [])
    press(page, button)
    assert (said in news(page), cost(admin)) == (True, micros)


def test_a_change_is_previewed_while_it_is_typed(page):
    field(page, "Input").fill("3")
    row = page.locator("[data-effect]").get_by_role("row", name="Now")
    expect(row).to_contain_text("input 2, output 10")
    expect(row).to_contain_text("input 3, output 10")
    assert Rate.objects.of("tea").count() == 1


def test_without_scripts_a_button_previews(admin, sign_in):
    page = sign_in("alice", "admin", java_script_enabled=False)
    page.goto(EDIT)
    field(page, "Input").fill("3")
    press(page, "Preview")
    expect(page.locator("[data-effect]")).to_contain_text("No rate: the cost is unknown")
    press(page, SAVE)
    assert cost(admin) == 3000


def test_saving_after_a_conflict_keeps_the_other_persons_fields(page, admin):
    searches = {"unit": "webSearches", "price": "10", "per": 1000}
    set_rate(perMillion="2", outputPerMillion="20", lines=[searches], effectiveAt=None)
    save(page, Input="3")
    expect(page.get_by_role("alert")).to_contain_text("test made revision 2")
    assert cost(admin) == 4000
    save(page)
    latest = Rate.objects.of("tea").latest("revision")
    assert (cost(admin), len(latest.written.lines)) == (5000, 1)


def test_a_stale_tab_follows_a_schedule_that_was_moved(page, admin):
    save(page, LATER, Input="30")
    page.goto(EDIT)
    move = {"model": "m", "revision": 2, "effectiveAt": "2998-01-01"}
    admin.ok("POST", "/analytics/pricing/move", move)
    save(page, Input="3")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    save(page)
    assert scheduled(admin) == [("2998-01-01", "3")]


def test_a_stale_tab_does_not_quietly_revive_or_retire_a_rate(page, admin):
    retiring = second_tab(page)
    press(retiring, "Retire this rate", "link")
    set_rate(perMillion="4", effectiveAt=None)
    press(retiring, "Retire this rate")
    expect(retiring.get_by_role("alert")).to_contain_text("Not done")
    assert not Withdrawal.objects.of("tea").exists()
    press(retiring, "Retire this rate")
    save(page)
    expect(page.get_by_role("alert")).to_contain_text("alice retired revision")
    assert cost(admin) is None


def test_names_that_would_never_match(admin, sign_in):
    cost(admin, provider="openai")
    page = sign_in("alice", "admin")
    page.goto("/g/tea/rates/edit")
    save(page, Model="M", Provider="opnai", Currency="UDS", Input="2")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean USD?")
    save(page, Currency="usd")
    expect(page.get_by_role("alert")).to_contain_text("Recent calls name the model m.")
    expect(page.get_by_role("alert")).to_contain_text("No provider is named opnai")
    save(page, Model="m", Provider="OpenAI")
    assert cost(admin, provider="openai") == 2000


def test_a_guild_sees_the_operators_rate_and_goes_back_to_it(admin, sign_in):
    set_rate(HOUSE, perMillion="7")
    page = sign_in("alice", "admin")
    page.goto(EDIT)
    save(page, LATER, Input="1")
    now = page.get_by_role("row", name="The operator's rate")
    expect(now).to_contain_text("7.00")
    press(page, "m", "link")
    save(page, "")
    assert cost(admin) == 1000
    press(page, "m", "link")
    press(page, "Retire this rate", "link")
    expect(page.get_by_role("row", name="Now")).to_contain_text("The operator's rate")
    press(page, "Retire this rate")
    expect(page.get_by_role("heading", name="Calls now take the operator's rate")).to_be_visible()
    assert cost(admin) == 7000


@pytest.fixture
def listed(admin, sign_in):
    take(model())
    add_provider()
    cost(admin, model="big", provider="p")
    page = sign_in("alice", "admin")
    page.goto("/g/tea/rates")
    return page


def test_an_override_of_a_list_price_is_withdrawn(listed, admin):
    press(listed, "big", "link")
    save(listed, Input="1")
    assert cost(admin, model="big", provider="p") == 2000
    press(listed, "big", "link")
    press(listed, "Withdraw revision 1", "link")
    expect(listed.get_by_role("row", name="Now")).to_contain_text("List price")
    press(listed, "Withdraw it")
    assert cost(admin, model="big", provider="p") == 3000


def test_discounts_with_the_defaults_twice_and_from_a_stale_tab(listed, admin):
    def discount(tab, percent=None):
        if not field(tab, "Percent off at p").is_visible():
            tab.get_by_text("Discounts on list prices").click()
        if percent:
            field(tab, "Percent off at p").fill(percent)
        press(tab, "Save discounts")

    same, untouched, other = (second_tab(listed) for _ in range(3))
    discount(listed, ",5")
    discount(same, "0.5 %")
    discount(untouched)
    assert all("nothing changed" in news(tab) for tab in (same, untouched))
    assert AuditRecord.objects.of("tea").filter(action="discount.set").count() == 1
    discount(other, "10")
    expect(other.get_by_role("alert")).to_contain_text("set the discount at p to 0.5%")
    assert cost(admin, model="big", provider="p") == 2985
    discount(other)
    assert cost(admin, model="big", provider="p") == 2700
