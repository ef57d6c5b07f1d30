import re
from datetime import timedelta
from unittest.mock import patch

import pytest
import time_machine
from cryptography.fernet import InvalidToken
from django.contrib.auth.models import User
from django.db import OperationalError

from attempts.limits.models import Scan
from attempts.retention import clean_up
from costledger import clock, keyring
from guilds import keys, people
from guilds.models import ApiKey, Guild, Invitation, Submission
from guilds.pages import repeats
from pricing.models import Rate
from tests.support.cast import make_user
from tests.support.forms import Visitor

KEY = r"cl_[\w-]{43}"
NEW_KEY = {"action": "create", "name": "bot", "role": "client"}
NEW_SCAN = {"action": "open", "label": "Old posts", "ceiling": 5}
PASSWORD = "plum orchard 9"


@pytest.fixture
def stranger(guild, server):
    with Visitor(server) as visitor:
        yield visitor


@pytest.fixture
def root(guild, server):
    make_user("root", operator=True)
    with Visitor(server) as visitor:
        visitor.sign_in("root")
        yield visitor


def test_every_answer_shows_the_one_new_key(root):
    form = root.open("/g/tea/keys", **NEW_KEY)
    [secret] = {re.search(KEY, each.text)[0] for each in [*form.send_together(), form.send()]}
    assert keys.find_key(keys.digest(secret)) == ApiKey.objects.of("tea").get()


def test_the_servers_own_keys_cannot_open_a_kept_answer(root):
    secret = re.search(KEY, root.open("/g/tea/keys", **NEW_KEY).send().text)[0]
    assert secret not in str(list(Submission.objects.values()))
    with pytest.raises(InvalidToken):
        keyring.cipher().decrypt(Submission.objects.get().sealed_answer)


def test_a_new_key_is_shown_even_if_its_answer_cannot_be_kept(root):
    with patch.object(repeats.Answer, "of", side_effect=OperationalError):
        form = root.open("/g/tea/keys", **NEW_KEY)
        assert re.search(KEY, form.send().text)
    with patch.object(repeats, "WAIT_SECONDS", 0.1):
        assert "Look whether it took effect" in form.send().text


def test_a_kept_answer_ends_with_its_session(root, server):
    form = root.open("/g/tea/keys", **NEW_KEY)
    form.send()
    with Visitor(server, cookies=dict(root.cookies)) as twin:
        twin.open("/accounts/logout/").send()
    assert not re.search(KEY, form.send().text)


@pytest.mark.parametrize(
    ("path", "fields", "table"),
    [
        ("/g/tea/scans", NEW_SCAN, Scan),
        ("/g/tea/members", {"action": "invite", "role": "admin"}, Invitation),
    ],
)
def test_one_form_acts_once_and_a_fresh_one_acts_again(root, path, fields, table):
    answers = root.open(path, **fields).send_together()
    assert len({(each.status_code, each.text) for each in answers}) == 1
    assert table.objects.of("tea").count() == 1
    root.open(path, **fields).send()
    assert table.objects.of("tea").count() == 2


def test_the_news_is_not_lost_with_the_first_answer(root):
    form = root.open("/g/tea/delete", name="Tea Room")
    form.send_unanswered()
    assert root.get(form.send().headers["Location"]).text.count("Tea Room is deleted.") == 1


def test_pages_outside_a_guild_act_once_too(root):
    for path, guild_id in (("/guilds", "a"), ("/admin/guilds/guild/add/", "b")):
        answers = root.open(path, id=guild_id, name="New").send_together()
        assert {each.status_code for each in answers} == {302}
    assert Guild.objects.tenants().count() == 3


def test_other_fields_from_the_same_page_are_another_form(root):
    form = root.open("/g/tea/scans", **NEW_SCAN)
    form.send()
    form.send(label="Older posts")
    assert Scan.objects.of("tea").count() == 2


def test_a_refused_form_is_judged_afresh(root):
    keys.create_key("tea", "bot", "client", "test")
    form = root.open("/g/tea/keys", **NEW_KEY)
    assert "Revoke it first" in form.send().text
    keys.revoke_key("tea", "bot", "test")
    assert re.search(KEY, form.send().text)


def test_an_upload_arrives_whole_and_its_preview_is_not_kept(root):
    sheet = {"file": ("s.csv", b"model,currency,perMillion\nbig-model,USD,1\n")}
    assert "big-model" in root.open("/g/tea/rates/import", action="upload").send(sheet).text
    assert not Submission.objects.exists() and not Rate.objects.of("tea").exists()


def test_a_late_repeat_says_so_and_is_forgotten_with_its_session(root):
    form = root.open("/g/tea/scans", **NEW_SCAN)
    form.send()
    Submission.objects.update(at=clock.now() - timedelta(minutes=5))
    late = form.send()
    assert (late.status_code, Scan.objects.of("tea").count()) == (409, 1)
    assert "acts only once" in late.text and 'href="/g/tea/scans"' in late.text
    for days, kept in ((13, 1), (15, 0)):
        with time_machine.travel(clock.now() + timedelta(days=days)):
            clean_up()
        assert Submission.objects.count() == kept


@pytest.mark.parametrize("first", ["send", "send_unanswered", "send_together"])
def test_a_new_member_who_clicks_twice_is_signed_in(stranger, first):
    make_user("alice", "admin")
    link = f"/join/{people.invite('tea', 'moderator', 'alice')}"
    form = stranger.open(link, username="bob", password1=PASSWORD, password2=PASSWORD)
    getattr(form, first)()
    assert "You have joined Tea Room." in stranger.get(form.send().headers["Location"]).text


def test_a_password_chosen_or_changed_with_two_clicks_leaves_one_signed_in(stranger):
    link = people.password_link(make_user("alice", "admin"), "")
    changed = {"oldpassword": PASSWORD, "password1": "pear grove 7", "password2": "pear grove 7"}
    for path, fields in (
        (link, {"new_password1": PASSWORD, "new_password2": PASSWORD}),
        ("/accounts/password/", changed),
    ):
        form = stranger.open(path, **fields)
        form.send_unanswered()
        assert (form.send().status_code, stranger.get("/g/tea/keys").status_code) == (302, 200)
    assert User.objects.get().check_password("pear grove 7")


def test_a_stranger_leaves_no_record(stranger):
    with patch.object(Submission, "save") as save:
        assert stranger.sign_in("nobody").status_code == 200
    save.assert_not_called()
