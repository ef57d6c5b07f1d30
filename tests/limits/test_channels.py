"""Naming a channel, testing it, and seeing why it fails."""

import json
import smtplib
from datetime import timedelta
from unittest.mock import patch

import pytest
import time_machine
from django.core import mail

from attempts.alerts import channels, trial
from attempts.alerts.delivery import deliver_due_events, raise_event
from attempts.alerts.models import AlertChannel
from attempts.limits.models import Event
from costledger import clock
from costledger.errors import Invalid
from tests.support.cast import browser_of, command, make_user
from tests.support.processes import free_port

DELETED = "It answered 404 Not Found: it was deleted, or its address is wrong."


@pytest.fixture
def inbox(settings):
    settings.SENDS_EMAIL = True
    channels.set_channel("tea", "email", "mods@example.org", "test")


@pytest.mark.parametrize(
    ("address", "is_webhook"),
    [
        ("https://discord.com/api/webhooks/123/a-B_c", True),
        ("https://discord.com/api/v10/webhooks/123/abc?thread_id=4", True),
        ("https://hooks.slack.com/services/T0/B0/abc", True),
        ("https://discord.com/channels/123/456", False),
        ("https://discord.com/api/webhooks/123", False),
        ("https://discord.com/api/webhooks/123/abc/github", False),
        ("https://discord.com/api/webhooks/1/t/../../../users", False),
        ("https://discord.com", False),
        ("https://hooks.slack.com/services/T0", False),
    ],
)
def test_an_address_must_be_a_webhook(address, is_webhook):
    if is_webhook:
        channels.set_channel("tea", "webhook", address, "test")
    else:
        with pytest.raises(Invalid, match="not a webhook"):
            channels.set_channel("tea", "webhook", address, "test")
    assert AlertChannel.objects.of("tea").exists() == is_webhook


def test_each_channel_has_its_own_outcome(hook, inbox):
    hook.statuses.append(404)
    for identity in "ab":
        raise_event("tea", identity, "Full.")
        deliver_due_events()
    assert [(event.delivery, event.outcomes) for event in Event.objects.of("tea")] == [
        ("failed", [("email", ""), ("webhook", DELETED)])
    ] * 2
    page = browser_of(make_user("alice", "admin")).get("/g/tea/limits").text
    assert all(text in page for text in ("Email sent", "Webhook failed", DELETED, "Rejected"))


def test_a_dead_webhook_stays_failed_when_the_mail_gets_through_later(hook, inbox):
    hook.statuses.append(404)
    raise_event("tea", "a", "Full.")
    with patch.object(channels, "send_mail", side_effect=smtplib.SMTPDataError(451, "Secret")):
        deliver_due_events()
    assert Event.objects.of("tea").get().failures["email"] == "The mail server answered 451."
    with time_machine.travel(clock.now() + timedelta(seconds=11)):
        deliver_due_events()
    event = Event.objects.of("tea").get()
    assert (event.delivery, event.outcomes) == ("failed", [("email", ""), ("webhook", DELETED)])


def test_a_test_says_at_once_what_came_of_it_and_can_revive_a_webhook(hook, inbox, admin):
    hook.statuses += [404, 500]
    answers = [admin.ok("POST", "/alerts/test", {})["channels"][1] for _ in range(2)]
    answers.append(json.loads(command("limits", "tea", "--test-alerts"))["channels"][1])
    assert [(answer["delivered"], answer["failure"]) for answer in answers] == [
        (False, DELETED),
        (False, "It answered 500 Internal Server Error."),
        (True, None),
    ]
    raise_event("tea", "a", "Full.")
    with time_machine.travel(clock.now() + timedelta(hours=3)):
        deliver_due_events()
    assert (len(hook.posts), len(mail.outbox)) == (4, 4)


def test_a_webhook_that_is_down_is_named_without_its_address(admin, settings):
    settings.WEBHOOK_ORIGINS = [origin := f"http://127.0.0.1:{free_port()}"]
    channels.set_channel("tea", "webhook", f"{origin}/token", "test")
    assert admin.ok("POST", "/alerts/test", {})["channels"] == [
        {"kind": "webhook", "delivered": False, "failure": "It could not be reached."}
    ]


def test_tests_need_a_channel_and_cannot_flood_it(admin, request):
    assert admin.send("POST", "/alerts/test").json()["error"] == "no_channel"
    request.getfixturevalue("inbox")
    with patch.object(trial, "MAX_TESTS_AN_HOUR", 2):
        assert [admin.send("POST", "/alerts/test").status_code for _ in range(3)] == [200, 200, 429]
        with time_machine.travel(clock.now() + timedelta(minutes=61)):
            admin.ok("POST", "/alerts/test")
    assert len(mail.outbox) == 3
