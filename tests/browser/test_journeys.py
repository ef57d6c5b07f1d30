import pytest
from playwright.sync_api import expect

from guilds.directory import create_guild
from pricing.models import Rate
from tests.browser.conftest import serious_findings
from tests.support.cast import call, set_rate
from tests.support.scenes import fill_guild


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def test_two_admins_edit_one_rate(guild, sign_in):
    set_rate()
    alice, bob = sign_in("alice", "admin"), sign_in("bob", "admin")
    for page, price in ((alice, "2"), (bob, "3")):
        page.goto("/g/tea/rates")
        click(page, "m", "link")
        page.get_by_label("Input", exact=True).first.fill(price)
    for page in (alice, bob):
        click(page, "Save as a new revision")
        page.wait_for_load_state()
    expect(bob.get_by_role("alert")).to_contain_text("alice made revision 2")
    expect(bob.get_by_role("alert")).to_contain_text("2.00")
    expect(bob.get_by_label("Input", exact=True).first).to_have_value("3")
    assert serious_findings(bob) == []
    click(bob, "Save as a new revision")
    expect(bob.get_by_role("status")).to_have_text("Saved m, revision 3.")


def test_a_moderator_filters_and_downloads_but_changes_nothing(bot, sign_in):
    create_guild("other", "Other", "test")
    set_rate()
    bot.record(call(), call(model="unpriced"), call(model="unpriced"))
    page = sign_in("mo", "moderator")
    click(page.get_by_role("region", name="By model"), "unpriced", "link")
    expect(page.locator(".lead .value")).to_have_text("Unknown Rate not configured")
    with page.expect_download() as download:
        click(page, "Download CSV", "link")
    assert len(download.value.path().read_text().splitlines()) == 3
    for path in ("rates", "rates/edit?model=m", "limits"):
        page.goto(f"/g/tea/{path}")
        expect(page.locator("main").locator("form, .button")).to_have_count(0)
    assert [page.goto(path).status for path in ("/g/tea/keys", "/g/other/")] == [403, 404]


def test_importing_chooses_the_models_in_use(bot, sign_in):
    bot.record(call(model="used"))
    sheet = '{"xai/used": {"litellm_provider": "xai", "input_cost_per_token": 1e-6, "cost_per_image": 1}, "idle": {"input_cost_per_token": 2e-6}}'
    page = sign_in("alice", "admin")
    for news in ("1 added, 0 unchanged", "0 added, 1 unchanged"):
        page.goto("/g/tea/rates/import")
        page.get_by_label("Price sheet").set_input_files(
            {"name": "s.json", "mimeType": "text/plain", "buffer": sheet.encode()}
        )
        click(page, "Preview")
        expect(page.get_by_text("Left out: cost_per_image")).to_be_visible()
        assert serious_findings(page) == []
        click(page, "Import the chosen rates")
        expect(page.get_by_role("status")).to_contain_text(news)
    rate = Rate.objects.of("tea").get()
    assert (rate.model, rate.written.per_million) == ("used", "1")


def test_over_a_thousand_models_are_chosen_and_imported_at_once(guild, sign_in):
    rows = [f"{'new' if number else 'old'}-{number},USD,1" for number in range(1101)]
    sheet = "\n".join(["model,currency,perMillion", *rows])
    page = sign_in("root", operator=True)
    page.goto("/g/@house/rates/import")
    page.get_by_label("Price sheet").set_input_files(
        {"name": "s.csv", "mimeType": "text/csv", "buffer": sheet.encode()}
    )
    click(page, "Preview")
    click(page, "Clear")
    page.get_by_label("Find a model").fill("NEW")
    click(page, "Choose all shown")
    expect(page.get_by_text("1,100 shown, 1,100 chosen")).to_be_visible()
    click(page, "Import the chosen rates")
    expect(page.get_by_role("status")).to_contain_text("1,100 added")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_page_is_accessible_and_fits_the_screen(admin, provider, sign_in, scheme, width):
    paths = fill_guild(admin, "a-model")
    page = sign_in(
        "root", operator=True, color_scheme=scheme, viewport={"width": width, "height": 800}
    )
    for path in (*paths, "/guilds", "/overview", "/accounts/password/", "/g/@house/limits"):
        assert page.goto(path).ok
        assert (path, serious_findings(page)) == (path, [])
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_the_api_reference_and_the_admin_load_under_the_policy(guild, sign_in, server):
    page, requested = sign_in("root", operator=True), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto("/api/docs")
    page.get_by_role("link", name="attempts", exact=True).click()
    page.get_by_text("/api/g/{guild}/attempts/record").click()
    expect(page.get_by_text("Try it out")).to_be_visible()
    page.goto("/admin/guilds/guild/")
    assert all(url.startswith((server, "data:")) for url in requested)


def test_lines_are_added_corrected_and_removed(guild, sign_in):
    page = sign_in("alice", "admin")
    rows = page.get_by_role("group", name="A line")

    def save():
        click(page, "Save as a new revision")
        page.wait_for_load_state()

    def stored():
        lines = Rate.objects.of("tea").latest("revision").written.lines
        return [each.summary() for each in lines]

    page.goto("/g/tea/rates/edit")
    page.get_by_label("Model", exact=True).fill("ear")
    save()
    expect(page.get_by_role("alert")).to_contain_text("Give an input price, or a line")
    page.get_by_text("Other units, service tiers").click()
    click(page, "Add a line")
    for row, price in zip(rows.all(), ("0.36", "0.18"), strict=True):
        row.get_by_label("Unit").select_option(label="Audio seconds, each")
        row.get_by_label("Price").fill(price)
        row.get_by_label("Or per").fill("3600")
    rows.nth(1).get_by_label("Hours").fill("nights")
    save()
    expect(rows.nth(1)).to_contain_text("such as 16:30-00:30")
    assert serious_findings(page) == []
    rows.nth(1).get_by_label("Hours").fill("22:00 - 6:00")
    save()
    both = ["audio seconds 0.36 per 3,600", "audio seconds 0.18 per 3,600 (22:00-06:00 UTC)"]
    assert stored() == both

    click(page, "ear", "link")
    save()
    assert stored() == both
    click(page, "ear", "link")
    for row in rows.all()[:2]:
        row.get_by_role("button", name="Remove").click()
    rows.nth(1).get_by_role("button", name="Undo").click()
    save()
    assert stored() == both[1:]
