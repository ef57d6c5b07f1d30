"""Correcting and voiding GPU intervals. The audit log keeps what they were."""

from datetime import datetime

from attempts.hosting import intervals
from attempts.hosting.intervals import Author, Kind
from attempts.hosting.models import GpuInterval
from attempts.hosting.settings import GpuPrice, Gpus
from costledger import clock, wire
from costledger.errors import Invalid
from guilds.changes import locked
from pricing.money import to_micros
from pricing.rates.names import check_guilds_currency


class Correction(wire.Body):
    """A field that is absent stays as it is. An `end` of null means that it is still running."""

    start: str | None = None
    end: str | None = None
    per_hour: GpuPrice | None = None
    currency: wire.Currency | None = None
    gpus: Gpus | None = None
    note: wire.Note | None = None


def correct(author: Author, interval_id: int, changes: wire.Changes[Correction]) -> GpuInterval:
    with locked(author.guild_id):
        interval = intervals.get_interval(author.guild_id, interval_id)
        before, old_end = intervals.terms_of(interval), interval.ended_at
        _apply(changes, interval)
        if (after := intervals.terms_of(interval)) == before:
            return interval
        intervals.check_times(interval)
        if after["currency"] not in (None, before["currency"]):
            check_guilds_currency(author.guild_id, interval.currency)
        if interval.started_at == interval.ended_at:
            raise Invalid("The interval would have no length. Void it instead.")
        if interval.kind == Kind.ENDPOINT and interval.ended_at is None:
            interval.switched = True  # So that the next down ends it.
        interval.save()
        if interval.switched and interval.ended_at != old_end:
            _forget_down(author, old_end)
            if interval.ended_at:
                intervals.down_mark(author, interval.ended_at).save()
        replaced = {name: value for name, value in before.items() if value != after[name]}
        intervals.announce(author, interval, "corrected", clock.now(), after | {"before": replaced})
    return interval


def _apply(changes: wire.Changes[Correction], interval: GpuInterval) -> None:
    new = changes.values
    for name in ("start", "per_hour", "gpus"):
        if name in changes.named and getattr(new, name) is None:
            raise Invalid(f"{wire.camel(name)} cannot be empty.")
    if new.start is not None:
        interval.started_at = clock.parse_time(new.start, "start")
    if "end" in changes.named:
        interval.ended_at = None if new.end is None else clock.parse_time(new.end, "end")
    if new.per_hour is not None:
        interval.per_hour_micros = to_micros(new.per_hour)
    if new.gpus is not None:
        interval.gpus = new.gpus
    if "currency" in changes.named:
        interval.currency = (new.currency or "").upper()
    if "note" in changes.named:
        interval.note = new.note or ""


def void(author: Author, interval_id: int) -> GpuInterval:
    """It no longer counts. No other interval changes."""
    with locked(author.guild_id):
        interval = intervals.get_interval(author.guild_id, interval_id)
        GpuInterval.objects.of(author.guild_id).filter(pk=interval.pk).delete()
        if interval.switched:
            _forget_down(author, interval.ended_at)
        intervals.announce(author, interval, "voided", clock.now(), intervals.terms_of(interval))
    return interval


def _forget_down(author: Author, at: datetime | None) -> None:
    """Or it would cut short an endpoint that is later said to have been up since before it."""
    if at:
        marks = GpuInterval.objects.of(author.guild_id).filter(switched=True)
        marks.filter(started_at=at, ended_at=at).delete()
