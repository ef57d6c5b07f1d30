from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import patch

import pytest
import time_machine
from django.core import mail

from attempts.alerts import channels
from attempts.alerts import delivery as delivering
from attempts.alerts.delivery import deliver_due_events, raise_event
from attempts.alerts.models import AlertChannel
from attempts.limits.models import Event
from costledger import clock
from costledger.errors import Invalid
from guilds.directory import create_guild, update_guild
from guilds.models import AuditRecord
from tests.ledger.test_races import race
from tests.support.cast import wait_for
from tests.support.sdks import Sdks


def delivery():
    return Event.objects.of("tea").get().delivery


def test_a_webhook_pings_nobody_and_is_stored_encrypted(hook):
    update_guild("tea", "test", name="@everyone <!channel>", active=True)
    raise_event("tea", "a", "Full.")
    deliver_due_events()
    channels.set_channel("tea", "webhook", f"{hook.url}/services/T/B/token", "test")
    raise_event("tea", "b", "Full.")
    deliver_due_events()
    (path, discord), (_, slack) = hook.posts
    assert (path, discord["allowed_mentions"]) == ("/api/webhooks/1/token?wait=true", {"parse": []})
    assert slack["text"] == "@everyone &lt;!channel&gt;: Full."
    assert "token" not in str(
        [*AlertChannel.objects.of("tea").values(), *AuditRecord.objects.of("tea").values()]
    )


@pytest.mark.parametrize(
    "address",
    [
        "http://discord.com/api/webhooks/1/t",
        "https://discord.com.example/x",
        "https://discord.com@host.example/",
        "https://discord.com:8443/x",
        "://",
    ],
)
def test_a_webhook_must_be_at_an_allowed_origin(guild, address):
    with pytest.raises(Invalid, match="must be at https://discord"):
        channels.set_channel("tea", "webhook", address, "test")


def test_delivery_is_retried_without_repeating_a_channel(hook, settings):
    settings.SENDS_EMAIL = True
    channels.set_channel("tea", "email", "mods@example.org", "test")
    hook.statuses += [500, 429]
    raise_event("tea", "a", "Full.")
    for seconds, posts, state in [
        (0, 1, "waiting"),
        (5, 1, "waiting"),
        (11, 2, "waiting"),
        (80, 3, "sent"),
        (9999, 3, "sent"),
    ]:
        with time_machine.travel(clock.now() + timedelta(seconds=seconds)):
            deliver_due_events()
        assert (len(hook.posts), delivery()) == (posts, state)
    assert [message.to for message in mail.outbox] == [["mods@example.org"]]


def test_a_deleted_webhook_is_not_called_again(hook):
    hook.statuses.append(404)
    raise_event("tea", "a", "Full.")
    deliver_due_events()
    assert delivery() == "failed"
    raise_event("tea", "b", "Full.")
    deliver_due_events()
    assert len(hook.posts) == 1


def test_calls_go_on_while_celery_waits_on_a_webhook(hook, spawn, provider, bot, admin):
    admin.put("/limits", dailyAttempts=2)
    hook.answering.clear()
    sdks = Sdks(spawn.serve(COSTLEDGER_WEBHOOK_ORIGINS=hook.url).url, bot.key)
    sdks.chat()
    wait_for(lambda: hook.posts)
    assert (sdks.post().status_code, len(hook.posts)) == (200, 1)
    hook.answering.set()
    wait_for(lambda: Event.objects.of("tea").filter(delivery="sent").count() == 3)


def deliveries(guild_id):
    return Counter(Event.objects.of(guild_id).values_list("delivery", flat=True))


def raise_events(guild_id, count):
    for number in range(count):
        raise_event(guild_id, str(number), str(number))


def guild_with_events(guild_id, address, count):
    create_guild(guild_id, guild_id, "test")
    channels.set_channel(guild_id, "webhook", address, "test")
    raise_events(guild_id, count)


def test_one_run_drains_a_backlog_in_order(hook):
    raise_events("tea", 120)
    deliver_due_events()
    assert [body["content"] for _, body in hook.posts] == [f"Tea Room: {n}" for n in range(120)]
    assert deliveries("tea") == {"sent": 120}


def test_two_runs_at_once_send_each_event_once(hook):
    raise_events("tea", 60)
    race(lambda _: deliver_due_events(), range(2))
    assert (len(hook.posts), deliveries("tea")) == (60, {"sent": 60})


def test_hung_webhooks_delay_no_other_guild(hook):
    for number in range(20):
        guild_with_events(f"hung{number}", f"{hook.url}/hung", 2)
    with patch.object(channels, "WEBHOOK_DEADLINE_SECONDS", 600), ThreadPoolExecutor(1) as thread:
        running = thread.submit(deliver_due_events)
        wait_for(lambda: len(hook.posts) == 20)
        raise_events("tea", 60)
        wait_for(lambda: deliveries("tea") == {"sent": 60})
        assert deliveries("hung0") == {"waiting": 2}
        hook.released.set()
        running.result()
    assert deliveries("hung0") == {"sent": 2}


def test_guilds_take_turns_when_there_are_too_many(hook):
    guild_with_events("busy", f"{hook.url}/busy", 4)
    raise_events("tea", 4)
    with patch.multiple(delivering, MAX_GUILDS_AT_ONCE=1, EVENTS_PER_TURN=2):
        deliver_due_events()
    assert [path for path, _ in hook.posts[:4]].count("/busy") == 2


def test_a_webhook_that_never_finishes_its_reply_is_cut_off(hook):
    channels.set_channel("tea", "webhook", f"{hook.url}/trickle", "test")
    raise_events("tea", 1)
    with patch.object(channels, "WEBHOOK_DEADLINE_SECONDS", 0.5):
        deliver_due_events()
    assert list(Event.objects.of("tea").values_list("delivery", "tries")) == [("waiting", 1)]


def test_a_rate_limited_webhook_gets_its_pause(hook):
    hook.statuses, hook.retry_after = [429], "30"
    raise_events("tea", 5)
    deliver_due_events()
    tries = Event.objects.of("tea").order_by("pk").values_list("tries", flat=True)
    assert list(tries) == [1, 0, 0, 0, 0]
    with time_machine.travel(clock.now() + timedelta(seconds=31)):
        deliver_due_events()
    assert deliveries("tea") == {"sent": 5}


def test_one_guilds_unreadable_channel_stops_no_other(hook, caplog):
    guild_with_events("broken", f"{hook.url}/broken", 3)
    AlertChannel.objects.of("broken").update(sealed_address="not a token")
    raise_events("tea", 3)
    deliver_due_events()
    assert (deliveries("tea"), deliveries("broken")) == ({"sent": 3}, {"waiting": 3})
    assert [(record.guild, record.cause) for record in caplog.records] == [
        ("broken", "InvalidToken")
    ]
