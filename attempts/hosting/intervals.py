"""Recording when GPUs ran. Each change is audited, and listed as an event."""

import uuid
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from attempts.hosting.models import GpuInterval
from attempts.hosting.settings import GpuPrice, Gpus, cost_settings
from attempts.limits.models import Event
from costledger import clock
from costledger.errors import Invalid
from costledger.wire import Body, Label, Note
from guilds.changes import audit, locked
from pricing.money import to_micros

Kind = GpuInterval.Kind


class Details(Body, kw_only=True):
    """The price and the count of GPUs come from the guild's settings where they are absent."""

    per_hour: GpuPrice | None = None
    gpus: Gpus | None = None
    note: Note | None = None
    source: Label | None = None


class Writer(NamedTuple):
    guild_id: str
    actor: str
    source: str  # Where the change came from, unless its details say otherwise.


def _new(writer: Writer, kind: str, start: datetime, details: Details) -> GpuInterval:
    settings = cost_settings(writer.guild_id)
    price = details.per_hour or (
        settings.endpoint_per_hour if kind == Kind.ENDPOINT else settings.job_per_hour
    )
    if price is None:
        raise Invalid(
            "No GPU price is set for this. Give one for each GPU-hour.", "rate_not_configured"
        )
    return GpuInterval(
        guild_id=writer.guild_id,
        kind=kind,
        started_at=start,
        per_hour_micros=to_micros(price),
        gpus=details.gpus or settings.gpus,
        currency=settings.currency or "",
        note=details.note or "",
        source=details.source or writer.source,
    )


def _save(writer: Writer, interval: GpuInterval, verb: str, details: Details) -> GpuInterval:
    start, end = interval.started_at, interval.ended_at
    if (end or start) > clock.now():
        raise Invalid(f"{clock.format_time(end or start)} is in the future.")
    if end and end < start:
        raise Invalid(f"The interval began at {clock.format_time(start)}, and cannot end earlier.")
    interval.save()
    source, at = details.source or writer.source, clock.format_time(end or start)
    facts = {"kind": interval.kind, "at": at, "source": source, "note": details.note or ""}
    audit(writer.guild_id, writer.actor, f"gpu_interval.{verb}", **facts)
    Event(
        guild_id=writer.guild_id,
        identity=f"gpu|{uuid.uuid4()}",
        message=f"{interval.get_kind_display()} {verb} at {at}, by {writer.actor} ({source}).",
        delivery=Event.Delivery.LISTED,
        next_try_at=None,
    ).save()
    return interval


def open_intervals(guild_id: str, kind: str) -> QuerySet[GpuInterval]:
    return GpuInterval.objects.of(guild_id).filter(kind=kind, ended_at=None)


def begin(writer: Writer, kind: str, at: datetime, details: Details) -> GpuInterval:
    """An endpoint that is already up stays as it is, unless its price or GPUs have changed."""
    with locked(writer.guild_id):
        new = _new(writer, kind, at, details)
        for running in open_intervals(writer.guild_id, kind) if kind == Kind.ENDPOINT else ():
            same = (running.per_hour_micros, running.gpus) == (new.per_hour_micros, new.gpus)
            if same and running.started_at <= at <= clock.now():
                return running
            running.ended_at = max(at, running.started_at)
            _save(writer, running, "closed", details)
        return _save(writer, new, "opened", details)


def close(
    writer: Writer, kind: str, at: datetime, details: Details, only: int | None = None
) -> list[GpuInterval]:
    """Close the open intervals of a kind, or `only` one of them. There may be none."""
    with locked(writer.guild_id):
        running = [
            each for each in open_intervals(writer.guild_id, kind) if only in (None, each.pk)
        ]
        for interval in running:
            interval.ended_at = at
            _save(writer, interval, "closed", details)
    return running


def record(
    writer: Writer, kind: str, start: datetime, end: datetime, details: Details
) -> GpuInterval:
    """Overlaps are billed once, so recording an interval twice changes no figure."""
    with locked(writer.guild_id):
        interval = _new(writer, kind, start, details)
        interval.ended_at = end
        return _save(writer, interval, "recorded", details)


def time_or_now(text: str | None) -> datetime:
    return clock.now() if text is None else clock.parse_time(text, "at")
