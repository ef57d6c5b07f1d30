import re
from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import User
from django.test import Client

from costledger import clock
from costledger.errors import Invalid
from guilds import people
from guilds.models import Member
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
