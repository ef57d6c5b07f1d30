import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import time_machine
from django.core import mail

from attempts.alerts import channels
from attempts.alerts.delivery import deliver_due_events, raise_event
from attempts.alerts.models import AlertChannel
from attempts.ledger.steps import Record
from attempts.ledger.transaction import commit
from attempts.limits.models import Event
from costledger import clock
from costledger.errors import Invalid
from guilds.directory import update_guild
from guilds.models import AuditRecord
from tests.ledger.test_races import BOT, DONE, race, reserve
from tests.limits.conftest import DIME
from tests.support.cast import call, wait_for
from tests.support.sdks import Sdks


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(
            (self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        )
        self.server.answering.wait(30)
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def hook(guild, settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        mock.posts, mock.statuses, mock.answering = [], [], threading.Event()
        mock.answering.set()
        mock.url = f"http://127.0.0.1:{mock.server_port}"
        settings.WEBHOOK_ORIGINS = [mock.url]
        channels.set_channel("tea", "webhook", f"{mock.url}/api/webhooks/1/token", "test")
        yield mock
        mock.shutdown()


def percents():
    return [int(event.identity.split("|")[-1]) for event in Event.objects.of("tea").order_by("pk")]


def delivery():
    return Event.objects.of("tea").get().delivery


def test_20_writers_raise_each_event_once_in_each_period(admin):
    admin.put("/limits", currency="USD", dailyBudget="0.0024")
    for day, raised in [(1, [50, 80]), (2, [50, 80, 50, 80])]:
        with time_machine.travel(datetime(2030, 1, day, tzinfo=UTC)):
            race(
                lambda _: commit([Record(caller=BOT, item=reserve().item, completion=DONE)]),
                range(20),
            )
        assert percents() == raised


def test_holds_raise_nothing_but_the_first_refusal_raises_100(bot, admin):
    admin.put("/limits", currency="USD", dailyBudget="0.1")
    bot.reserve(**DIME)
    assert percents() == []
    bot.reserve(**DIME), bot.reserve(**DIME)
    assert percents() == [100]


def test_thresholds_are_configurable(bot, admin, settings):
    settings.ALERT_PERCENTS = [25]
    admin.put("/limits", dailyAttempts=4)
    bot.record(call())
    assert [event.message for event in Event.objects.of("tea")] == [
        "The guild's daily quota has reached 25%: 1 attempt of 4 attempts used."
    ]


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
