import re

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from attempts.limits.models import Scan
from costledger import clock
from guilds import people
from guilds.models import DiscordLink
from tests.browser.acting import button, fill, is_held_back, says, submit, submit_twice, tab
from tests.browser.conftest import serious_findings
from tests.support.cast import make_user
from tests.support.discord import GUILDS, OWNS_TEA, mock_discord

PASSWORD = "plum orchard 9"


@pytest.fixture
def page(guild, chromium, server):
    with chromium.new_context(base_url=server) as context:
        context.set_default_timeout(15_000)
        yield context.new_page()


def heading(page):
    return page.get_by_role("heading", level=1)


def start_a_scan(page):
    page.goto("/g/tea/scans")
    fill(page, Label='Old "posts" <b>', Most_attempts="10")


def finish_the_scan(page):
    with page.expect_navigation():
        button(page, "Send it again").dblclick()
    says(page, "The scan is open.")
    assert Scan.objects.of("tea").get().label == 'Old "posts" <b>'


def test_a_new_member_joins_then_forgets_and_changes_their_password(page, settings, mailoutbox):
    settings.SENDS_EMAIL = True
    make_user("alice", "admin")
    page.goto(f"/join/{people.invite('tea', 'moderator', 'alice')}")
    assert is_held_back(page, "Join")
    for field, text in zip(
        page.locator(".field input").all(), ("bob", PASSWORD, PASSWORD), strict=True
    ):
        field.fill(text)
    submit_twice(page, "Join")
    expect(page.get_by_text("You have joined Tea Room.")).to_be_visible()

    page.goto("/accounts/password/")
    page.get_by_role("link", name="Add an email address").click()
    assert is_held_back(page, "Save address") and serious_findings(page) == []
    fill(page, Email_address="bob@example.com", Your_password=PASSWORD)
    submit_twice(page, "Save address")
    page.goto(re.search(r"http\S+", mailoutbox.pop().body)[0])
    says(page, "bob@example.com can now reset your password.")

    page.context.clear_cookies()
    page.goto("/")
    page.get_by_role("link", name="Forgotten your password?").click()
    assert is_held_back(page, "Send me a link") and serious_findings(page) == []
    fill(page, Username_or_email_address="bob")
    submit_twice(page, "Send me a link")
    [mail] = mailoutbox
    link = re.search(r"http\S+", mail.body)[0]
    page.goto(link)
    for field in page.locator(".field input").all():
        field.fill("pear grove 7")
    submit_twice(page, "Save and sign in")
    expect(page).to_have_url(re.compile("/g/tea/$"))
    assert User.objects.get(username="bob").check_password("pear grove 7")
    page.goto(link)
    expect(heading(page)).to_have_text("This link is used or too old")


def test_a_form_outlives_its_session(page):
    make_user("alice", "admin")
    page.goto("/")
    stale = tab(page, "/")
    for each in (page, stale):
        fill(each, Username="alice", Password="correct horse")
        submit_twice(each, "Sign in")
        expect(each).to_have_url(re.compile("/g/tea/$"))
    start_a_scan(page)
    start_a_scan(stale)
    Session.objects.all().delete()
    submit(page, "Open scan")
    expect(heading(page)).to_have_text("You are signed out")
    assert serious_findings(page) == []
    with page.expect_popup() as popup:
        button(page, "Sign in again").click()
    fill(popup.value, Username="alice", Password="correct horse")
    submit(popup.value, "Sign in")
    finish_the_scan(page)
    submit(stale, "Open scan")
    expect(heading(stale)).to_have_text("Not sent yet")
    submit(stale, "Send it again")
    assert Scan.objects.of("tea").count() == 2


def test_a_form_outlives_discords_trouble(page, settings):
    def submit_while(reply, name):
        discord[GUILDS] = reply
        DiscordLink.objects.update(recheck_at=clock.now())
        submit(page, name)

    with mock_discord(settings) as discord:
        page.goto("/")
        submit(page, "Sign in with Discord")
        start_a_scan(page)
        submit_while((429, {}, ("Retry-After", "90")), "Open scan")
        expect(page.get_by_text("Discord asked us to wait")).to_be_visible()
        submit_while((401, {}), "Send it again")
        expect(page.get_by_text("Your sign-in with Discord has run out")).to_be_visible()
        discord[GUILDS] = OWNS_TEA
        with page.expect_popup() as popup:
            button(page, "Sign in again with Discord").click()
        expect(heading(popup.value)).to_have_text("Scans")
        finish_the_scan(page)
