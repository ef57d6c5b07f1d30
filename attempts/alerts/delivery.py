"""Delivers events to their guilds' channels. An event's row says when to try it next.

Guilds are served side by side on the event loop, and each guild's events go out in order.
"""

import asyncio
import logging
from collections.abc import Callable
from datetime import timedelta

from django.db.models import QuerySet

from attempts.alerts import channels
from attempts.alerts.channels import Undelivered
from attempts.alerts.models import AlertChannel
from attempts.calls import background
from attempts.limits.models import Event
from costledger import clock
from costledger.db.transactions import in_thread

logger = logging.getLogger(__name__)

RETRY_DELAYS_SECONDS = (10, 60, 300, 1800, 7200)
CLAIM_LIFETIME = timedelta(minutes=2)  # Longer than any channel's deadline.
MAX_GUILDS_AT_ONCE = 256
EVENTS_PER_TURN = 50
SEARCH_EVERY_SECONDS = 1
MAX_PAUSE_SECONDS = 60
GONE = "It rejected an earlier alert."

# What came of sending one event to each channel. None means that it was delivered.
Outcomes = dict[AlertChannel, Undelivered | None]


def raise_event(guild_id: str, identity: str, message: str) -> None:
    event = Event(guild_id=guild_id, identity=identity, message=message)
    Event.across_guilds.bulk_create([event], ignore_conflicts=True)


def deliver_due_events(is_stopping: Callable[[], bool] = lambda: False) -> None:
    """Deliver until no event is due."""
    if _due().exists():
        background.loop.run(_give_turns(is_stopping))


def _due() -> QuerySet[Event]:
    return Event.across_guilds.filter(next_try_at__lte=clock.now())


def _guilds_with_due_events() -> set[str]:
    return set(_due().values_list("guild_id", flat=True).distinct())


async def _give_turns(is_stopping: Callable[[], bool]) -> None:
    """Every waiting guild starts a turn before any guild starts its next."""
    turns: dict[asyncio.Task[None], str] = {}
    waiting: set[str] = set()
    failed: set[str] = set()  # Left to the next run, so that a lasting error cannot spin.
    try:
        while not is_stopping():
            if not waiting:
                waiting = await in_thread(_guilds_with_due_events) - {*turns.values(), *failed}
            while waiting and len(turns) < MAX_GUILDS_AT_ONCE:
                guild_id = waiting.pop()
                turns[asyncio.create_task(_take_turn(guild_id, is_stopping))] = guild_id
            if not turns:
                return
            ended, _ = await asyncio.wait(
                turns, timeout=SEARCH_EVERY_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            for turn in ended:
                guild_id = turns.pop(turn)
                if error := turn.exception():  # Its message could quote a webhook's address.
                    cause = {"guild": guild_id, "cause": type(error).__name__}
                    logger.error("An alert could not be handled.", extra=cause)
                    failed.add(guild_id)
    finally:
        await asyncio.gather(*turns, return_exceptions=True)


async def _take_turn(guild_id: str, is_stopping: Callable[[], bool]) -> None:
    for event in await in_thread(_next_events, guild_id):
        if is_stopping():
            return
        owed = await in_thread(_claim, event)
        if owed is None:  # Another worker is serving this guild.
            return
        outcomes = await send_to_each(owed, event)
        await in_thread(_record, event, outcomes)
        if any(outcomes.values()):  # A channel may be slow to fail, so let other guilds go first.
            return


def _next_events(guild_id: str) -> list[Event]:
    due = _due().filter(guild_id=guild_id).select_related("guild")
    return list(due.order_by("next_try_at", "pk")[:EVENTS_PER_TURN])


def _claim(event: Event) -> list[AlertChannel] | None:
    """The channels that have yet to get the event, or None if another worker has claimed it.

    Only one worker can raise `tries` from the value that it read. If that worker dies, the event
    comes due again.
    """
    untried = Event.objects.of(event.guild_id).filter(pk=event.pk, tries=event.tries)
    if not untried.update(tries=event.tries + 1, next_try_at=clock.now() + CLAIM_LIFETIME):
        return None
    owed = AlertChannel.objects.of(event.guild_id).exclude(kind__in=event.delivered_to)
    event.failures = {each.kind: each.failure or GONE for each in owed if each.gone}
    return [channel for channel in owed if not channel.gone]


async def send_to_each(owed: list[AlertChannel], event: Event) -> Outcomes:
    sent = await asyncio.gather(*(_send(channel, event) for channel in owed))
    return dict(zip(owed, sent, strict=True))


async def _send(channel: AlertChannel, event: Event) -> Undelivered | None:
    try:
        await channels.send(channel, event.guild.name, event.message)
    except Undelivered as failure:
        return failure
    return None


def note_outcomes(event: Event, outcomes: Outcomes) -> None:
    """Store them on the channels. The event is changed, and left to the caller to store."""
    for channel, failure in outcomes.items():
        if failure:
            event.failures[channel.kind] = failure.reason
        else:
            event.delivered_to.append(channel.kind)
        # By address: an admin may have set another meanwhile.
        same = AlertChannel.objects.of(event.guild_id).filter(sealed_address=channel.sealed_address)
        same.update(
            tried_at=clock.now(),
            failure=failure.reason if failure else "",
            # Discord restricts clients that keep calling a dead webhook.
            gone=bool(failure and failure.for_good),
        )


def _record(event: Event, outcomes: Outcomes) -> None:
    note_outcomes(event, outcomes)
    failures = [failure for failure in outcomes.values() if failure]
    if pause := max((failure.wait_seconds for failure in failures), default=0):
        _pause_guild(event.guild_id, min(pause, MAX_PAUSE_SECONDS))
    delivery, wait = _next_step(event, failures)
    Event.objects.of(event.guild_id).filter(pk=event.pk).update(
        delivery=delivery,
        delivered_to=event.delivered_to,
        failures=event.failures,
        next_try_at=clock.now() + wait if wait else None,
    )


def _pause_guild(guild_id: str, seconds: int) -> None:
    """A channel asked for a pause. The guild's other events would only use up their tries."""
    _due().filter(guild_id=guild_id).update(next_try_at=clock.now() + timedelta(seconds=seconds))


def _next_step(event: Event, failures: list[Undelivered]) -> tuple[str, timedelta | None]:
    waits = [failure.wait_seconds for failure in failures if not failure.for_good]
    if waits and event.tries < len(RETRY_DELAYS_SECONDS):
        seconds = max(RETRY_DELAYS_SECONDS[event.tries], *waits)
        return Event.Delivery.WAITING, timedelta(seconds=seconds)
    if event.failures:
        return Event.Delivery.FAILED, None
    return (Event.Delivery.SENT if event.delivered_to else Event.Delivery.NO_CHANNEL), None
