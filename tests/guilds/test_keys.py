from importlib import import_module
from unittest.mock import patch

import pytest
from django.apps import apps
from django.contrib.auth.models import User

from guilds import keys, last_use, people, providers
from guilds.models import HOUSE, ApiKey, Attachment, AuditRecord
from guilds.pages.audit_details import readable
from tests.support.cast import (
    Api,
    attempts,
    browser_of,
    command,
    make_user,
    wait_for,
)
from tests.support.sdks import Sdks

GONE = "no longer an admin"


@pytest.fixture
def alice(guild):
    return browser_of(make_user("alice", "admin"))


def last_used(name="bot"):
    return keys.get_key("tea", name).last_used_at


def test_a_key_shows_its_maker_and_its_last_use(alice):
    api = Api("tea", keys.create_key("tea", "bot", "moderator", "alice"))
    assert "by alice. No use recorded." in alice.get("/g/tea/keys").text
    api.get("/scans")
    assert f"Last used {wait_for(last_used):%Y-%m-%d %H:%M}" in alice.get("/g/tea/keys").text
    assert command("key", "list", "tea").startswith("bot\tmoderator\tlive\talice\t2")
    keys.revoke_key("tea", "bot", "test")
    keys.create_key("tea", "bot", "client", "command line")
    assert "by command line. No use recorded." in alice.get("/g/tea/keys").text


def test_many_gateway_calls_write_the_last_use_once_in_a_while(sdks, bot):
    with patch.object(last_use._thread, "submit", wraps=last_use._thread.submit) as write:
        assert all(sdks.post().is_success for _ in range(5))
        first = wait_for(last_used)
        assert write.call_count == 1
        last_use._quiet_until[keys.digest(bot.key)] -= last_use.RESOLUTION_SECONDS
        sdks.post()
        wait_for(lambda: last_used() > first)


@pytest.mark.parametrize(
    "leave",
    [
        lambda bob: people.set_member("tea", bob, None, "test"),
        lambda bob: people.set_member("tea", bob, "moderator", "test"),
        lambda bob: User.objects.filter(pk=bob.pk).update(is_active=False),
        User.delete,
    ],
)
def test_what_a_former_admin_left_is_pointed_out(alice, leave):
    bob = make_user("bob", "admin")
    for name, maker in (("bobs", "bob"), ("old", "bob"), ("mine", "alice"), ("script", "demo")):
        keys.create_key("tea", name, "admin", maker)
    keys.revoke_key("tea", "old", "bob")
    people.invite("tea", "admin", "bob")
    assert "no longer" not in alice.get("/g/tea/keys").text + alice.get("/g/tea/members").text
    leave(bob)
    members = alice.get("/g/tea/members").text
    assert (alice.get("/g/tea/keys").text.count(GONE), members.count(GONE)) == (1, 1)
    assert "still work: bobs (bob). <a" in members


def test_the_makers_of_older_keys_are_found_in_the_audit_log(guild):
    bob = make_user("bob")
    for name, maker in (("a", "command line"), ("a", "bob"), ("b", "command line")):
        if ApiKey.objects.of("tea").filter(name=name).exists():
            keys.revoke_key("tea", name, maker)
        keys.create_key("tea", name, "client", maker)
    ApiKey.across_guilds.update(created_by="", maker=None)
    import_module("migrations.guilds.0008_find_key_makers").find_makers(apps, None)
    found = [(key.created_by, key.maker) for key in keys.live_keys("tea")]
    assert found == [("bob", bob), ("command line", None)]


def test_only_an_operator_attaches_a_service_key_and_a_revoked_one_says_so(alice):
    root = browser_of(make_user("root", operator=True))
    fleet = Api("tea", keys.create_key(HOUSE, "fleet", "service", "root"))
    assert "fleet" not in alice.get("/g/tea/keys").text
    assert alice.post("/g/tea/keys", {"attach": "fleet"}).status_code == 403
    root.post("/g/@house/keys", {"attach": "fleet"})
    assert not Attachment.across_guilds.exists()
    root.post("/g/tea/keys", {"attach": "fleet"})
    assert fleet.send("GET", "/scans").status_code == 200
    assert alice.post("/g/tea/keys", {"detach": "fleet"}).status_code == 403
    assert "can make calls" in alice.get("/g/tea/keys").text
    keys.revoke_key(HOUSE, "fleet", "root")
    assert "can make calls" not in alice.get("/g/tea/keys").text
    assert "is revoked" in root.post("/g/tea/keys", {"attach": "fleet"}, follow=True).text


@pytest.mark.parametrize(
    ("operators", "has_service_key", "news", "paid_to"),
    [
        ("openai", True, "will go on, at the operator&#x27;s cost", "openai"),
        ("other", True, "will go to other, at the operator&#x27;s cost", "other"),
        ("openai", False, "Calls to openai will stop.", None),
        ("jev", True, "Calls to openai will stop.", None),
    ],
)
def test_removing_a_credential_says_where_calls_then_go(
    alice, provider, server, operators, has_service_key, news, paid_to
):
    providers.save_provider("other", "openai", provider.base_url("openai"), "test", new=True)
    providers.set_credential(HOUSE, operators, "the-operators", "test")
    providers.remove_credential("tea", "jev", "test")
    fleet = Api.service("tea")
    if not has_service_key:
        keys.revoke_key(HOUSE, "fleet", "test")
    assert news in alice.get("/g/tea/credentials").text
    page = alice.post("/g/tea/credentials", {"remove": "openai"}, follow=True).text
    assert (news in page, "operator&#x27;s cost" in page) == (True, bool(paid_to))
    Sdks(server, fleet.key).post(headers={"X-Costledger-Guild": "tea"})
    paid = [(each.provider, each.operator_paid) for each in attempts()]
    assert paid == ([(paid_to, True)] if paid_to else [])


def test_replacing_and_testing_a_credential_are_audited(admin, provider):
    providers.set_credential("tea", "jev", "another", "test")
    admin.ok("POST", "/credentials/jev/test")
    *_, replaced, tested = AuditRecord.objects.of("tea").order_by("pk")
    assert (replaced.action, tested.action) == ("credential.replaced", "credential.tested")
    assert tested.details == {"provider": "jev", "model": "jev-latest", "result": "success"}


def test_audit_details_are_put_in_words():
    details = {
        "perHour": "1.55",
        "note": "",
        "start": "2027-01-04T15:26:52.823Z",
        "active": False,
        "dailyAttempts": 0,
        "tasks": ["a", "b"],
        "teacherModel": None,
        "tier": {"above": 5, "perMillion": "2", "lines": []},
        "before": {"perHour": "15.5", "active": False, "gpus": 2},
    }
    assert dict(readable(details)) == {
        "per hour": "15.5 → 1.55",
        "start": "2027-01-04 15:26:52",
        "active": "no",
        "daily attempts": "0",
        "tasks": "a, b",
        "teacher model": "none",
        "tier": "(above 5, per million 2)",
        "before": "(gpus 2)",
    }
