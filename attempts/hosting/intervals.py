"""Recording when GPUs ran. Each change is audited, and listed as an event."""

import uuid
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet

from attempts.hosting.models import GpuInterval
from attempts.hosting.settings import GpuPrice, Gpus, cost_settings
from attempts.limits.models import Event
from costledger import clock
from costledger.errors import Conflict, Invalid, NotFound
from costledger.wire import Body, Label, Note
from guilds.changes import audit, locked
from pricing.money import to_decimal_string, to_micros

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


def check_times(interval: GpuInterval) -> None:
    start, end = interval.started_at, interval.ended_at
    if (latest := max(start, end or start)) > clock.now():
        raise Invalid(f"{clock.format_time(latest)} is in the future.")
    if end and end < start:
        raise Invalid(f"The interval began at {clock.format_time(start)}, and cannot end earlier.")


def terms_of(interval: GpuInterval) -> dict[str, Any]:
    return {
        "id": interval.pk,
        "start": clock.format_time(interval.started_at),
        "end": clock.format_time(interval.ended_at) if interval.ended_at else None,
        "perHour": to_decimal_string(interval.per_hour_micros),
        "currency": interval.currency or None,
        "gpus": interval.gpus,
        "note": interval.note,
    }


def announce(
    author: Author, interval: GpuInterval, verb: str, moment: datetime, facts: dict[str, Any]
) -> None:
    facts = {"kind": interval.kind, "source": author.source} | facts
    audit(author.guild_id, author.actor, f"gpu_interval.{verb}", **facts)
    what = f"{interval.get_kind_display()} {verb} at {clock.format_time(moment)}"
    Event(
        guild_id=author.guild_id,
        identity=f"gpu|{uuid.uuid4()}",
        message=f"{what}, by {author.actor} ({facts['source']}).",
        delivery=Event.Delivery.LISTED,
        next_try_at=None,
    ).save()


def _save(
    author: Author, interval: GpuInterval, verb: str, moment: datetime, details: Details
) -> GpuInterval:
    check_times(interval)
    interval.save()
    facts = {"at": clock.format_time(moment)} if verb == "closed" else terms_of(interval)
    facts |= {"source": details.source or author.source, "note": details.note or ""}
    announce(author, interval, verb, moment, facts)
    return interval


def listed(guild_id: str) -> QuerySet[GpuInterval]:
    """Without the marks that an endpoint's downs leave."""
    return GpuInterval.objects.of(guild_id).exclude(switched=True, ended_at=F("started_at"))


def get_interval(guild_id: str, interval_id: int) -> GpuInterval:
    if (interval := listed(guild_id).filter(pk=interval_id).first()) is None:
        detail = f"This guild has no interval {interval_id}. It may have been voided."
        raise NotFound(detail, "interval_not_found")
    return interval


def still_open(guild_id: str, kind: str) -> QuerySet[GpuInterval]:
    return GpuInterval.objects.of(guild_id).filter(kind=kind, ended_at=None).order_by("pk")


def begin(author: Author, kind: str, at: datetime, details: Details) -> GpuInterval:
    with locked(author.guild_id):
        new = _new(author, kind, at, details)
        if kind == Kind.ENDPOINT:
            new.switched = True
            later = _switches(author).filter(started_at__gt=at).order_by("started_at").first()
            new.ended_at = later.started_at if later else None
            _end_running(author, at)
        return _save(author, new, "opened", at, details)


def switch_off(author: Author, at: datetime, details: Details) -> list[GpuInterval]:
    """The endpoint went down. It may be up again since: ups and downs arrive in any order."""
    with locked(author.guild_id):
        ended = _end_running(author, at)
        _save(author, down_mark(author, at), "closed", at, details)
    return ended


def down_mark(author: Author, at: datetime) -> GpuInterval:
    mark = _new(author, Kind.ENDPOINT, at, Details(per_hour="0"))
    mark.switched, mark.ended_at = True, at
    return mark


def close(
    author: Author,
    kind: str,
    at: datetime,
    details: Details,
    *,
    only: int | None = None,
    every: bool = False,
) -> list[GpuInterval]:
    """Close the open interval of a kind, if there is one. Of several, `only` one or `every` one."""
    with locked(author.guild_id):
        if only is not None and get_interval(author.guild_id, only).kind != kind:
            raise Invalid(f"The interval {only} is of another kind than {kind}.")
        running = [each for each in still_open(author.guild_id, kind) if only in (None, each.pk)]
        if len(running) > 1 and not every:
            names = (
                f"{each.pk} since {clock.format_time(each.started_at)}" for each in running[:10]
            )
            detail = f"{len(running):,} are open: {', '.join(names)}. Choose by `id`, or say `all`."
            raise Conflict("several_open", detail)
        for interval in running:
            interval.ended_at = at
            _save(author, interval, "closed", at, details)
        if kind == Kind.ENDPOINT and running:
            down_mark(author, at).save()
        elif kind == Kind.ENDPOINT and only is None:
            return switch_off(author, at, details)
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
