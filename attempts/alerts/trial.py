"""Sends a test alert at once, and says what came of it."""

import uuid
from datetime import timedelta

from attempts.alerts.delivery import note_outcomes, send_to_each
from attempts.alerts.models import AlertChannel
from attempts.calls import background
from attempts.limits.models import Event
from costledger import clock
from costledger.errors import Invalid, LimitReached
from costledger.wire import Body
from guilds.access import Permission, Principal
from guilds.changes import audit, locked

# An admin chooses the address, and could otherwise flood a stranger's inbox from our server.
MAX_TESTS_AN_HOUR = 10
_IDENTITY_PREFIX = "test|"


class ChannelOutcome(Body):
    kind: str
    delivered: bool
    failure: str | None


class AlertTest(Body):
    channels: list[ChannelOutcome]


def send_test_alert(principal: Principal) -> AlertTest:
    """It is not tried again. A channel that was given up is tried too, and can so come back."""
    principal.require(Permission.MANAGE)
    guild_id = principal.guild.id
    channels = list(AlertChannel.objects.of(guild_id))
    if not channels:
        raise Invalid("Alerts go nowhere yet. Name a channel on the Limits page.", "no_channel")
    event = _new_event(principal)
    note_outcomes(event, background.loop.run(send_to_each(channels, event)))
    if not event.failures:
        event.delivery = Event.Delivery.SENT
    event.save(update_fields=["delivery", "delivered_to", "failures"])
    return AlertTest([ChannelOutcome(kind, not why, why or None) for kind, why in event.outcomes])


def _new_event(principal: Principal) -> Event:
    with locked(principal.guild.id) as guild:
        now, hour = clock.now(), timedelta(hours=1)
        tests = Event.objects.of(guild.id).filter(identity__startswith=_IDENTITY_PREFIX)
        recent = list(tests.filter(at__gt=now - hour).order_by("at"))
        if len(recent) >= MAX_TESTS_AN_HOUR:
            detail = f"A guild may send {MAX_TESTS_AN_HOUR} test alerts in an hour."
            raise LimitReached("rate_limited", detail, (recent[0].at + hour - now).seconds + 1)
        audit(guild.id, principal.actor, "alert_channel.tested")
        return Event.objects.of(guild.id).create(
            guild=guild,
            identity=f"{_IDENTITY_PREFIX}{uuid.uuid4()}",
            message=f"A test alert, sent by {principal.actor}.",
            delivery=Event.Delivery.FAILED,  # Until it is known to have arrived.
            next_try_at=None,
        )
