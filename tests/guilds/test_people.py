import json
import re
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import time_machine
from django.contrib.auth.models import User
from django.test import Client

from costledger import clock
from costledger.errors import Invalid
from guilds import people
from guilds.models import DiscordLink, Member
from tests.support.cast import browser_of, command, make_user

NEW_PASSWORD = {"new_password1": "plum orchard 9", "new_password2": "plum orchard 9"}


def visitor():
    return Client(headers={"Origin": "http://testserver"})


def test_the_first_operator_chooses_a_password_by_a_link_that_works_once(database):
    link, browser = people.welcome_first_operator("").split()[-1], visitor()
    assert browser.post(browser.get(link).url, NEW_PASSWORD).url == "/"
    assert browser.get("/admin/").status_code == 200
    assert people.welcome_first_operator("") == ""
    assert "used or too old" in visitor().get(link).text


def test_the_user_command_makes_a_member(guild):
    link, browser = command("user", "alice", "--guild", "tea", "--role", "admin").strip(), visitor()
    browser.post(browser.get(link).url, NEW_PASSWORD)
    assert browser.get("/g/tea/keys").status_code == 200


def test_the_user_command_raises_no_strangers_rights(guild):
    make_user("alice")
    with pytest.raises(Invalid, match="--existing"):
        command("user", "Alice", "--operator")
    command("user", "Alice", "--operator", "--existing")
    assert User.objects.get().is_superuser


def test_guessing_passwords_is_throttled(guild):
    make_user("alice", "admin")

    def signs_in(password):
        return (
            visitor().post("/accounts/login/", {"login": "alice", "password": password}).status_code
            == 302
        )

    assert signs_in("correct horse")
    assert not any(signs_in("wrong") for _ in range(5))
    assert not signs_in("correct horse")
    assert visitor().post("/admin/login/").url.startswith("/accounts/login/")


def test_an_invitation_admits_one_person(guild):
    page = browser_of(make_user("alice", "admin")).post(
        "/g/tea/members", {"action": "invite", "role": "moderator"}
    )
    link, browser = re.search(r"/join/[\w-]+", page.text)[0], visitor()
    account = {"username": "bob", "password1": "plum orchard 9", "password2": "plum orchard 9"}
    assert browser.post(link, account).url == "/g/tea/"
    assert (browser.get("/g/tea/").status_code, browser.get("/g/tea/keys").status_code) == (
        200,
        403,
    )
    assert visitor().post(link, account | {"username": "eve"}).status_code == 404
    assert not User.objects.filter(username="eve").exists()


def test_an_invitation_ends_with_time_or_with_its_makers_role(guild):
    alice = make_user("alice", "admin")
    link = f"/join/{people.invite('tea', 'admin', 'alice')}"
    with time_machine.travel(clock.now() + timedelta(days=7, seconds=1)):
        assert visitor().get(link).status_code == 404
    assert visitor().get(link).status_code == 200
    people.set_member("tea", alice, None, "test")
    assert visitor().get(link).status_code == 404


def test_an_admin_changes_other_members_but_not_their_own_role(guild):
    browser = browser_of(make_user("alice", "admin"))
    make_user("bob", "moderator")
    alice, bob = Member.objects.of("tea").order_by("pk")
    assert browser.post("/g/tea/members", {"member": alice.pk, "role": ""}).status_code == 400
    browser.post("/g/tea/members", {"member": bob.pk, "role": "admin"})
    assert [member.role for member in Member.objects.of("tea")] == ["admin", "admin"]


class Discord(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = self.server.replies[self.path.removeprefix("/api/v10")]
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = answer

    def log_message(self, *args):
        pass


@pytest.fixture
def discord(guild, settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Discord) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        mock.replies = {
            "/oauth2/token": (200, {"access_token": "discord-token", "expires_in": 604800}),
            "/users/@me": (200, {"id": "1100000000000000009", "username": "carol"}),
        }
        settings.DISCORD_URL = f"http://127.0.0.1:{mock.server_port}"
        settings.DISCORD_APP = app = {"client_id": "1", "secret": "2"}
        configured = settings.SOCIALACCOUNT_PROVIDERS["discord"] | {"APPS": [app]}
        settings.SOCIALACCOUNT_PROVIDERS = {"discord": configured}
        yield mock.replies
        mock.shutdown()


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
    "later", [(200, []), (401, {}), (429, {"retry_after": 1.5}), (500, {}), (200, {})]
)
def test_rights_are_rechecked_and_fail_closed(discord, later):
    discord["/users/@me/guilds"] = (200, [{"id": "tea", "owner": True}])
    browser = sign_in_by_discord()
    assert role_in(browser) == "admin"
    invitation = f"/join/{people.invite('tea', 'admin', 'carol')}"
    assert browser.post(invitation).status_code == 400
    discord["/users/@me/guilds"] = later
    assert role_in(browser) == "admin"
    with time_machine.travel(clock.now() + timedelta(minutes=4)):
        assert (role_in(browser), visitor().get(invitation).status_code) == (None, 404)


def test_a_discord_name_takes_over_no_account(discord):
    make_user("carol", operator=True)
    discord["/users/@me/guilds"] = (200, [])
    assert role_in(sign_in_by_discord()) is None


def test_an_error_from_discord_signs_nobody_in(discord):
    discord["/users/@me"] = (500, {"message": "down"})
    assert sign_in_by_discord().get("/guilds").status_code == 302
