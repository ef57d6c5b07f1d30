import re
from unittest.mock import patch

import pytest
from django.contrib.auth.models import User

from costledger.errors import Invalid
from guilds import recovery
from tests.guilds.test_people import NEW_PASSWORD, visitor
from tests.support.cast import browser_of, command, make_user

FORGOTTEN = "/accounts/password/forgotten/"
ADDRESS = {"action": "email", "email": "alice@example.com", "password": "correct horse"}


@pytest.fixture
def alice(guild, settings):
    settings.SENDS_EMAIL = True
    return make_user("alice", "admin")


def link_in(mail):
    return re.search(r"http://testserver(/\S+)", mail.body)[1]


def signs_in(password):
    form = {"login": "Alice", "password": password}
    return visitor().post("/accounts/login/", form).status_code == 302


def test_with_no_email_the_page_says_whom_to_ask(database):
    assert FORGOTTEN in visitor().get("/accounts/login/").text
    assert "costledger user NAME" in visitor().post(FORGOTTEN, {"name": "alice"}).text


@pytest.mark.parametrize("name", ["ALICE", "Alice@example.com"])
def test_a_reset_by_email_lifts_the_lock(alice, mailoutbox, name):
    command("user", "alice", "--existing", "--email", "alice@example.com")
    assert not any(map(signs_in, ["wrong"] * 5 + ["correct horse"]))
    browser = visitor()
    for _ in range(2):
        browser.post(FORGOTTEN, {"name": name})
    [mail] = mailoutbox
    assert mail.to == ["alice@example.com"]
    browser.post(browser.get(link_in(mail)).url, NEW_PASSWORD)
    assert signs_in("plum orchard 9")


def test_the_answer_does_not_tell_who_has_an_account(alice, mailoutbox):
    recovery.set_email(make_user("bob"), "bob@example.com", "test")
    with patch.object(recovery, "send_mail", side_effect=ConnectionRefusedError) as send:
        for name in ("alice", "bob", "nobody"):
            assert "on its way" in visitor().post(FORGOTTEN, {"name": name}, follow=True).text
    assert send.call_count == 1


def test_an_address_takes_the_password_and_its_owners_confirmation(alice, mailoutbox):
    browser = browser_of(alice)
    assert "Add an email address" in browser.get("/accounts/password/").text
    assert "not your password" in browser.post("/accounts/email/", ADDRESS | {"password": "x"}).text
    browser.post("/accounts/email/", ADDRESS)
    [mail] = mailoutbox
    assert browser_of(make_user("eve")).get(link_in(mail)).status_code == 400
    assert recovery.resettable_users("alice") == []
    browser.get(link_in(mail))
    assert recovery.resettable_users("alice") == [alice]
    browser.post("/accounts/email/", ADDRESS | {"email": ""})
    assert recovery.resettable_users("alice") == []


def test_a_mail_server_that_is_down_is_named(alice):
    with patch.object(recovery, "send_mail", side_effect=ConnectionRefusedError):
        page = browser_of(alice).post("/accounts/email/", ADDRESS).text
    assert "did not take the message" in page and "alice@example.com" in page


def test_a_bad_address_makes_no_user(database):
    with pytest.raises(Invalid, match="not an email address"):
        command("user", "bob", "--email", "bob")
    assert not User.objects.exists()
