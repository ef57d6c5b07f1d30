from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
import time_machine
from django.contrib.auth.models import User

from costledger import clock
from guilds import people
from guilds.discord import discord_rights
from guilds.models import DiscordLink
from tests.guilds.test_people import visitor
from tests.support.cast import make_user
from tests.support.discord import GUILDS, OWNS_TEA, mock_discord


@pytest.fixture
def discord(guild, settings):
    with mock_discord(settings) as replies:
        yield replies


def after(**delay):
    return time_machine.travel(clock.now() + timedelta(**delay), tick=False)


def sign_in_by_discord():
    browser = visitor()
    assert "Sign in with Discord" in browser.get("/accounts/login/").text
    asked = parse_qs(urlsplit(browser.post("/accounts/discord/login/").url).query)
    assert set(asked["scope"][0].split()) == {"identify", "guilds"}
    browser.get("/accounts/discord/login/callback/", {"code": "c", "state": asked["state"][0]})
    return browser


def role_in(browser):
    statuses = tuple(browser.get(url).status_code for url in ("/g/tea/", "/g/tea/keys"))
    return {(200, 200): "admin", (200, 403): "moderator", (404, 404): None}[statuses]


@pytest.mark.parametrize(
    ("owner", "permissions", "role"),
    [
        (True, 0, "admin"),
        (False, 8, "admin"),
        (False, 32, "admin"),
        (False, 2, "moderator"),
        (False, 1 << 40, "moderator"),
        (False, 1 << 52 | 1024, None),
    ],
)
def test_roles_come_from_permissions_on_discord(discord, owner, permissions, role):
    discord["/users/@me/guilds"] = (
        200,
        [{"id": "tea", "owner": owner, "permissions": str(permissions)}],
    )
    browser = sign_in_by_discord()
    assert (role_in(browser), browser.get("/accounts/password/").status_code) == (role, 404)
    assert "discord-token" not in DiscordLink.objects.get().sealed_token


@pytest.mark.parametrize(
    ("later", "status", "said", "wait", "invited"),
    [
        ((200, []), 404, "There is no guild", None, 404),
        ((401, {}), 401, "has run out", None, 503),
        ((429, {"retry_after": 1.5}), 503, "asked us to wait", "2", 503),
        ((429, {}, ("Retry-After", "600")), 503, "in 600 seconds", "600", 503),
        ((429, [], ("Retry-After", "nan")), 503, "asked us to wait", "20", 503),
        ((500, {}), 503, "did not answer", "20", 503),
        ((200, {}), 503, "did not answer", "20", 503),
    ],
)
def test_rights_are_rechecked_and_a_doubt_is_explained(discord, later, status, said, wait, invited):
    browser = sign_in_by_discord()
    assert role_in(browser) == "admin"
    invitation = f"/join/{people.invite('tea', 'admin', 'carol')}"
    assert browser.post(invitation).status_code == 400
    discord[GUILDS] = later
    assert role_in(browser) == "admin"
    with after(minutes=4):
        for path in ("/g/tea/", "/g/no-such-guild/", "/api/g/tea/scans"):
            page = browser.get(path)
            assert (page.status_code, page.get("Retry-After")) == (status, wait)
            assert said in page.text
        assert ("Sign in again" in browser.get("/guilds").text) == (status != 404)
        assert visitor().get(invitation).status_code == invited


def test_discord_is_not_asked_before_the_time_that_it_named(discord):
    discord[GUILDS] = (429, {}, ("Retry-After", "600"))
    browser = sign_in_by_discord()
    assert browser.get("/g/tea/").status_code == 503
    discord[GUILDS] = OWNS_TEA
    for seconds, status in ((500, 503), (601, 200)):
        with after(seconds=seconds):
            assert browser.get("/g/tea/").status_code == status


def test_an_answer_outweighs_a_limit_met_by_another_tab(discord):
    sign_in_by_discord()
    carol = User.objects.get()

    def answer_after_limiting_another():
        discord[GUILDS] = (429, {})
        assert discord_rights(carol).doubt
        return OWNS_TEA

    discord[GUILDS] = answer_after_limiting_another
    assert discord_rights(carol).roles == {"tea": "admin"}


def test_a_membership_holds_while_a_higher_role_is_in_doubt(discord):
    browser = sign_in_by_discord()
    people.set_member("tea", User.objects.get(), "moderator", "test")
    assert role_in(browser) == "admin"
    discord[GUILDS] = (500, {})
    with after(minutes=4):
        assert [browser.get(url).status_code for url in ("/g/tea/", "/g/tea/keys")] == [200, 503]


def test_a_discord_name_takes_over_no_account(discord):
    make_user("carol", operator=True)
    discord["/users/@me/guilds"] = (200, [])
    assert role_in(sign_in_by_discord()) is None
    sign_in_by_discord()
    assert [user.username for user in User.objects.order_by("pk")] == ["carol", "carol-discord"]


def test_an_error_from_discord_signs_nobody_in(discord):
    discord["/users/@me"] = (500, {"message": "down"})
    assert sign_in_by_discord().get("/guilds").status_code == 302
