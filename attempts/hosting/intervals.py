"""Recording when GPUs ran. Each change is audited, and listed as an event."""

import uuid
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q, QuerySet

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


class Author(NamedTuple):
    guild_id: str
    actor: str
    source: str  # Where the change came from, unless its details say otherwise.


def _new(author: Author, kind: str, start: datetime, details: Details) -> GpuInterval:
    settings = cost_settings(author.guild_id)
    price = details.per_hour or (
        settings.endpoint_per_hour if kind == Kind.ENDPOINT else settings.job_per_hour
    )
    if price is None:
        raise Invalid(
            "No GPU price is set for this. Give one for each GPU-hour.", "rate_not_configured"
        )
    return GpuInterval(
        guild_id=author.guild_id,
        kind=kind,
        started_at=start,
        per_hour_micros=to_micros(price),
        gpus=details.gpus or settings.gpus,
        currency=settings.currency or "",
        note=details.note or "",
        source=details.source or author.source,
    )


def _save(
    author: Author, interval: GpuInterval, verb: str, moment: datetime, details: Details
) -> GpuInterval:
    start, end = interval.started_at, interval.ended_at
    if moment > clock.now():
        raise Invalid(f"{clock.format_time(moment)} is in the future.")
    if end and end < start:
        raise Invalid(f"The interval began at {clock.format_time(start)}, and cannot end earlier.")
    interval.save()
    source, at = details.source or author.source, clock.format_time(moment)
    facts = {"kind": interval.kind, "at": at, "source": source, "note": details.note or ""}
    audit(author.guild_id, author.actor, f"gpu_interval.{verb}", **facts)
    Event(
        guild_id=author.guild_id,
        identity=f"gpu|{uuid.uuid4()}",
        message=f"{interval.get_kind_display()} {verb} at {at}, by {author.actor} ({source}).",
        delivery=Event.Delivery.LISTED,
        next_try_at=None,
    ).save()
    return interval


def begin(author: Author, kind: str, at: datetime, details: Details) -> GpuInterval:
    with locked(author.guild_id):
        new = _new(author, kind, at, details)
        if kind == Kind.ENDPOINT:
            new.switched = True
            later = _switches(author).filter(started_at__gt=at).order_by("started_at").first()
            new.ended_at = later.started_at if later else None
            _end_running(author, at)
        return _save(author, new, "opened", at, details)


def close(
    author: Author, kind: str, at: datetime, details: Details, only: int | None = None
) -> list[GpuInterval]:
    """Close the open intervals of a kind, or `only` one job. There may be none."""
    with locked(author.guild_id):
        if kind == Kind.ENDPOINT:
            running = _end_running(author, at)
            mark = _new(author, kind, at, Details(per_hour="0", source=details.source))
            mark.switched, mark.ended_at = True, at
            _save(author, mark, "closed", at, details)
            return running
        jobs = GpuInterval.objects.of(author.guild_id).filter(kind=kind, ended_at=None)
        running = [job for job in jobs if only in (None, job.pk)]
        for job in running:
            job.ended_at = at
            _save(author, job, "closed", at, details)
    return running


def _switches(author: Author) -> QuerySet[GpuInterval]:
    """Each up, and each down as an interval of no length. So they can arrive in any order."""
    return GpuInterval.objects.of(author.guild_id).filter(switched=True)


def _end_running(author: Author, at: datetime) -> list[GpuInterval]:
    running = list(
        _switches(author).filter(Q(ended_at=None) | Q(ended_at__gt=at), started_at__lte=at)
    )
    for interval in running:
        interval.ended_at = at
        interval.save(update_fields=["ended_at"])
    return running


def record(
    author: Author, kind: str, start: datetime, end: datetime, details: Details
) -> GpuInterval:
    """Overlaps are billed once, so recording an interval twice changes no figure."""
    with locked(author.guild_id):
        interval = _new(author, kind, start, details)
        interval.ended_at = end
        return _save(author, interval, "recorded", end, details)


def time_or_now(text: str | None) -> datetime:
    return clock.now() if text is None else clock.parse_time(text, "at")
