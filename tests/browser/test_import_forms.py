"""Importing rates as people do it."""

from django.core.cache import cache
from playwright.sync_api import expect

from guilds.models import HOUSE
from pricing.models import Rate
from tests.bad_input.test_tables import RATES, workbook
from tests.browser.conftest import serious_findings
from tests.browser.test_rate_forms import cost, news, press, scheduled
from tests.support.cast import set_rate

HEADER = "model,currency,perMillion,effectiveAt\n"
CONFIRM = "Import the chosen rates"


def upload(page, content, guild_id="tea"):
    page.goto(f"/g/{guild_id}/rates/import")
    data = content if isinstance(content, bytes) else content.encode()
    file = {"name": "prices", "mimeType": "application/octet-stream", "buffer": data}
    page.get_by_label("Price sheet").set_input_files(file)
    press(page, "Preview")
    return page


def test_the_preview_shows_old_prices_and_a_repeat_adds_nothing(admin, sign_in):
    set_rate(perMillion="2")
    page = upload(sign_in("alice", "admin"), f"{HEADER}m,USD,3,\n")
    twin = upload(page.context.new_page(), f"{HEADER}m,USD,3,\n")
    expect(page.get_by_text("Was USD per million: input 2")).to_be_visible()
    for tab, said in ((page, "1 added"), (twin, "0 added, 1 unchanged")):
        press(tab, CONFIRM)
        assert said in news(tab)
    assert cost(admin) == 3000


def test_a_price_saved_after_the_preview_is_not_overwritten_unseen(admin, sign_in):
    page = upload(sign_in("alice", "admin"), f"{HEADER}m,USD,3,\nother,USD,1,\n")
    set_rate(perMillion="9")
    press(page, CONFIRM)
    expect(page.get_by_role("alert")).to_contain_text("Nothing was imported")
    row = page.get_by_role("checkbox", name="Changed since the preview")
    expect(row).not_to_be_checked()
    expect(page.get_by_text("Was USD per million: input 9")).to_be_visible()
    assert (cost(admin), Rate.objects.of("tea").count()) == (9000, 1)
    row.check()
    press(page, CONFIRM)
    assert ("2 added" in news(page), cost(admin)) == (True, 3000)


def test_a_backdated_import_is_put_in_force(admin, sign_in):
    set_rate(perMillion="25", effectiveAt="2021-01-01")
    page = upload(sign_in("alice", "admin"), f"{HEADER}m,USD,2.5,2020-01-01\n")
    expect(page.get_by_text("Dated before revision 1")).to_be_visible()
    expect(page.get_by_text("from 2020-01-01 00:00")).to_be_visible()
    assert serious_findings(page) == []
    press(page, CONFIRM)
    assert ("Later revisions withdrawn: 1" in news(page), cost(admin)) == (True, 2500)


def test_a_change_is_cancelled_when_the_file_drops_it_and_not_when_it_is_unticked(admin, sign_in):
    page, both = sign_in("alice", "admin"), f"{HEADER}m,USD,1,\nm,USD,2,2999-01-01\n"
    press(upload(page, both), CONFIRM)
    upload(page, both).get_by_role("checkbox", name="2999").uncheck()
    press(page, CONFIRM)
    assert scheduled(admin) == [("2999-01-01", "2")]
    expect(upload(page, f"{HEADER}m,USD,1,\n").get_by_text("Cancels the change")).to_be_visible()
    press(page, CONFIRM)
    assert ("Scheduled changes cancelled: 1" in news(page), scheduled(admin)) == (True, [])


def test_the_page_asks_about_each_thing_that_is_ambiguous(admin, sign_in):
    rows = [RATES, ["m", "USD", "1,250", "03/04/2026"]]
    page = upload(sign_in("alice", "admin"), workbook(Old=[RATES], New=rows))
    for question, answer in [
        ("Which sheet", "New"),
        ("Which day is 03/04/2026?", "3 April 2026"),
        ("What is the decimal mark", "A comma: it is 1.25"),
    ]:
        page.get_by_label(question).select_option(label=answer)
        expect(page.get_by_text("prices is kept for 10 minutes")).to_be_visible()
        press(page, "Preview")
    press(page, CONFIRM)
    assert (cost(admin), Rate.objects.of("tea").get().effective_at.month) == (1250, 4)


def test_a_preview_that_has_expired_leads_back_to_the_upload(admin, sign_in):
    page = upload(sign_in("alice", "admin"), f"{HEADER}m,USD,3,\n")
    cache.clear()
    press(page, CONFIRM)
    assert "Nothing was imported" in news(page)
    expect(page.get_by_label("Price sheet")).to_be_visible()


def test_five_thousand_rows_without_scripts(guild, sign_in):
    page = sign_in("root", operator=True, java_script_enabled=False)
    page.set_default_timeout(60_000)
    upload(page, HEADER + "".join(f"m{number},USD,1,\n" for number in range(5000)), HOUSE)
    with page.expect_navigation():
        page.locator("button.primary").click()
    assert Rate.objects.of(HOUSE).count() == 5000
