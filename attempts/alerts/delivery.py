"""Delivers events, away from any call. An event's row says when to try it next."""

from datetime import timedelta

from attempts.alerts import channels
from attempts.alerts.models import AlertChannel
from attempts.limits.models import Event
from costledger import clock

RETRY_DELAYS_SECONDS = (10, 60, 300, 1800, 7200)
EVENTS_PER_RUN = 50


def raise_event(guild_id: str, identity: str, message: str) -> None:
    event = Event(guild_id=guild_id, identity=identity, message=message)
    Event.across_guilds.bulk_create([event], ignore_conflicts=True)


def deliver_due_events() -> None:
    due = Event.across_guilds.filter(next_try_at__lte=clock.now()).select_related("guild")
    for event in due.order_by("next_try_at", "pk")[:EVENTS_PER_RUN]:
        # Whoever counts the try owns it. If that worker dies, the event comes due again.
        untried = Event.objects.of(event.guild_id).filter(pk=event.pk, tries=event.tries)
        if untried.update(tries=event.tries + 1, next_try_at=clock.now() + timedelta(minutes=2)):
            _deliver(event)


def _deliver(event: Event) -> None:
    owed = AlertChannel.objects.of(event.guild_id).filter(gone=False)
    waits, rejected = [], False
    for channel in owed.exclude(kind__in=event.delivered_to):
        try:
            channels.send(channel, event.guild.name, event.message)
            event.delivered_to.append(channel.kind)
        except channels.Undelivered as failure:
            if failure.for_good:  # Discord restricts clients that keep calling a dead webhook.
                rejected = True
                owed.filter(sealed_address=channel.sealed_address).update(gone=True)
            else:
                waits.append(failure.wait_seconds)

    next_try_at = None
    if waits and event.tries < len(RETRY_DELAYS_SECONDS):
        delivery = Event.Delivery.WAITING
        next_try_at = clock.now() + timedelta(
            seconds=max(RETRY_DELAYS_SECONDS[event.tries], *waits)
        )
    elif waits or rejected:
        delivery = Event.Delivery.FAILED
    else:
        delivery = Event.Delivery.SENT if event.delivered_to else Event.Delivery.NO_CHANNEL
    Event.objects.of(event.guild_id).filter(pk=event.pk).update(
        delivery=delivery, delivered_to=event.delivered_to, next_try_at=next_try_at
    )
