"""Each form with its defaults, twice, and from a stale tab."""

import json
import re

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect

from attempts.hosting.models import GpuInterval
from attempts.hosting.settings import cost_settings
from attempts.limits.models import Scan
from guilds import keys, providers
from guilds.models import HOUSE, Attachment, AuditRecord, Guild, Invitation, Member, Provider
from tests.browser.acting import (
    button,
    fill,
    is_held_back,
    question_of,
    says,
    submit,
    submit_twice,
    tab,
)
from tests.browser.conftest import serious_findings
from tests.support.cast import attempts, make_user

HOSTING = "/g/tea/self-hosting/settings"


@pytest.fixture
def root(guild, sign_in):
    return sign_in("root", operator=True)


def audited(action):
    return AuditRecord.objects.of("tea").filter(action=action).count()


def test_keys(root):
    page = tab(root, "/g/tea/keys")
    assert is_held_back(page, "Create key")
    fill(page, Name="bot")
    submit_twice(page, "Create key")
    secret = page.locator("pre").inner_text()
    page.reload()
    expect(page.locator("pre")).to_have_text(secret)
    assert (keys.find_key(keys.digest(secret)).created_by, audited("key.created")) == ("root", 1)

    stale = tab(root, "/g/tea/keys")
    submit_twice(page, "Revoke bot")
    says(page, "The key bot is revoked.")
    fill(page, Name="bot")
    button(page, "Create key").dblclick()
    renewed = page.locator("pre").inner_text()
    submit(stale, "Revoke bot")
    says(stale, "It was not revoked.")
    assert keys.is_ours(renewed) and keys.live_keys("tea")


def test_service_keys(root):
    house = tab(root, "/g/@house/keys")
    fill(house, Name="fleet")
    submit_twice(house, "Create key")
    page, stale = tab(root, "/g/tea/keys"), tab(root, "/g/tea/keys")
    submit_twice(page, "Attach fleet")
    says(page, "can now act here")
    assert serious_findings(page) == []
    submit(house, "Revoke fleet")
    submit(stale, "Attach fleet")
    says(stale, "fleet is revoked")
    submit_twice(page, "Detach fleet")
    assert not Attachment.across_guilds.exists()


def test_members_and_invitations(root):
    make_user("bob", "admin")
    keys.create_key("tea", "bobs", "admin", "bob")
    page = tab(root, "/g/tea/members")
    submit_twice(page, "Make a link")
    link = page.locator("pre").inner_text()
    page.reload()
    expect(page.locator("pre")).to_have_text(link)
    assert Invitation.objects.of("tea").get().role == "moderator"

    root.goto("/g/tea/members")
    assert "Their keys work until" in question_of(root, "Remove bob")
    assert Member.objects.of("tea").exists()
    first, second = tab(root, "/g/tea/members"), tab(root, "/g/tea/members")
    submit_twice(page, "Remove bob")
    says(page, "bob is removed.")
    expect(page.get_by_text("still work: bobs (bob).")).to_be_visible()
    assert serious_findings(page) == []
    submit_twice(page, "Withdraw")
    says(page, "The invitation is withdrawn.")
    submit(first, "Make moderator: bob")
    says(first, "no longer a member")
    submit(second, "Withdraw")
    says(second, "used or withdrawn already")
    assert not Member.objects.of("tea").exists()


def test_scans(root):
    page = tab(root, "/g/tea/scans")
    assert is_held_back(page, "Open scan")
    fill(page, Label="Old posts", Most_attempts="10")
    submit_twice(page, "Open scan")
    says(page, "The scan is open.")
    root.goto("/g/tea/scans")
    assert "cannot be resumed" in question_of(root, "Cancel")
    submit_twice(page, "Pause")
    button(page, "Resume").hover()
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    page.reload()
    assert Scan.objects.of("tea").get().state == "paused"
    submit_twice(page, "Cancel")
    says(page, "Old posts is cancelled.")
    submit(root, "Pause")
    says(root, "cancelled, and cannot change")


def test_credentials(root, provider):
    page, stale = tab(root, "/g/tea/credentials"), tab(root, "/g/tea/credentials")
    assert is_held_back(page, "Store credential")
    page.get_by_label("Provider", exact=True).select_option("jev")
    submit(page, "Store credential")
    says(page, "key is empty")
    page.get_by_label("The provider's key").fill("another")
    submit_twice(page, "Store credential")
    says(page, "The credential for jev is replaced.")
    submit_twice(page, "Test jev")
    says(page, "jev accepted the credential.")
    page.reload()
    assert (len(attempts()), audited("credential.replaced")) == (1, 1)
    submit_twice(page, "Remove jev")
    says(page, "Calls to jev will stop.")
    submit(stale, "Remove jev")
    says(stale, "no credential for jev now")


def test_a_service_accounts_file_is_pasted_whole(root):
    vertex = Provider.objects.create(
        name="vertex", protocol="gemini", base_url="http://127.0.0.1:1"
    )
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "type": "service_account",
        "project_id": "tea",
        "client_email": "bot@example.com",
        "private_key": pem.decode(),
    }
    page = tab(root, "/g/tea/credentials")
    page.get_by_label("The provider's key").focus()
    page.keyboard.insert_text(json.dumps(account, indent=2))
    submit(page, "Store credential")
    stored = json.loads(providers.reveal(providers.find_credential("tea", vertex)))
    assert stored.items() >= account.items()


def test_hosting_settings(root):
    page, stale = tab(root, HOSTING), tab(root, HOSTING)
    submit(page, "Save settings")
    assert audited("cost_settings.changed") == 0
    page.goto(HOSTING)
    fill(page, Teacher_model="big", **{"Teacher's provider": "openai", "Jobs, each GPU-hour": "2"})
    page.get_by_label("I have checked these prices").check()
    submit_twice(page, "Save settings")
    fill(stale, Currency="E1", **{"Fallback's provider": "groq"})
    submit(stale, "Save settings")
    expect(stale.get_by_text("E1 is not a currency code")).to_be_visible()
    fill(stale, Currency="eur")
    submit(stale, "Save settings")
    now = cost_settings("tea")
    assert (now.teacher_provider, now.job_per_hour, now.prices_confirmed) == ("openai", "2", True)
    assert (now.fallback_provider, now.currency) == ("groq", "EUR")
    assert audited("cost_settings.changed") == 2


def test_gpu_time_is_recorded_closed_corrected_and_voided(root):
    page = tab(root, HOSTING)
    submit(page, "Record")
    says(page, "No GPU price is set")
    fill(page, **{"Each GPU-hour": "15.50"})
    submit_twice(page, "Record")
    says(page, "at 15.50 a GPU-hour")
    recorded, stale_list = GpuInterval.objects.of("tea").get(), tab(root, HOSTING)
    page.get_by_label("When it ended").fill("2020-01-01T00:00")
    submit(page, "Close")
    says(page, "cannot end earlier")

    page.get_by_role("link", name="Correct or void").click()
    assert serious_findings(page) == []
    address = page.url
    stale, staler = tab(root, address), tab(root, address)
    submit(page, "Save correction")
    assert audited("gpu_interval.corrected") == 0
    submit_twice(page, "Close")
    says(page, "Closed: endpoint")
    submit(stale_list, "Close")
    says(stale_list, "had ended already")
    fill(stale, **{"Each GPU-hour": "1.55"})
    submit_twice(stale, "Save correction")
    fixed = GpuInterval.objects.of("tea").get(pk=recorded.pk)
    assert (fixed.per_hour_micros, fixed.started_at) == (1_550_000, recorded.started_at)
    assert fixed.ended_at and audited("gpu_interval.corrected") == 1

    page.goto(address)
    submit_twice(page, "Void this interval")
    says(page, "Voided: endpoint at 1.55")
    submit(staler, "Save correction")
    expect(staler.get_by_text("It may have been voided.")).to_be_visible()
    page.goto("/g/tea/audit")
    expect(page.get_by_text("per hour 15.5 → 1.55")).to_be_visible()


def test_a_guild_is_created_and_deleted(root):
    page, stale = tab(root, "/guilds"), tab(root, "/guilds")
    assert is_held_back(page, "Create guild")
    for each in (page, stale):
        fill(each, Id="cake", Name="Cake")
    submit_twice(page, "Create guild")
    expect(page).to_have_url(re.compile("/g/cake/$"))
    submit(stale, "Create guild")
    says(stale, "already exists")
    page.goto("/g/cake/delete")
    page.get_by_label("to confirm").fill("Cake")
    submit_twice(page, "Delete this guild")
    says(page, "Cake is deleted.")
    expect(page.get_by_role("link", name="Cake")).to_have_count(0)


def test_stale_admin_pages_undo_nothing(root):
    stored = providers.save_provider("p", "openai", "http://127.0.0.1:1", "test", new=True)
    providers.set_aliases("p", {"old": "a", "kept": "b"}, "test")
    bob = make_user("bob", operator=True)
    paths = [f"guilds/provider/{stored.pk}", f"auth/user/{bob.pk}", "guilds/guild/tea"]
    pages, stale = ([tab(root, f"/admin/{path}/change/") for path in paths] for _ in range(2))
    assert bob.password not in pages[1].content()
    before = AuditRecord.objects.of(HOUSE).count()
    submit(pages[0], "Save and continue editing")
    assert AuditRecord.objects.of(HOUSE).count() == before
    fill(pages[0], **{"Base URL:": "http://127.0.0.1:2", "Aliases:": "kept = c\nfirst = d"})
    pages[1].get_by_label("Superuser status").uncheck()
    pages[2].get_by_label("Active").uncheck()
    fill(stale[0], **{"Aliases:": "old = a\nkept = b\nsecond = e"})
    fill(stale[1], **{"Email address:": "bob@example.com"})
    fill(stale[2], **{"Name:": "Tea House"})
    for page in (*pages, *stale):
        submit_twice(page, "Save")
    for each in (stored, bob):
        each.refresh_from_db()
    assert stored.base_url == "http://127.0.0.1:2"
    assert stored.aliases == {"kept": "c", "first": "d", "second": "e"}
    assert (bob.is_superuser, bob.email) == (False, "bob@example.com")
    assert Guild.objects.filter(name="Tea House", active=False).exists()
