"""Deletes what has expired, in bounded batches. Safe to repeat, and to run twice at once."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Any

from django.contrib.sessions.models import Session
from django.db.models import QuerySet

from attempts.evaluations import store
from attempts.evaluations.models import Evaluation
from attempts.hosting.models import Deduction, GpuInterval, RequestHour, SettledRequest
from attempts.ledger.models import Attempt, LegacyDay, Total
from attempts.limits.meters import EVER, key_of_scan
from attempts.limits.models import Event, Meter, QuotaDay, Scan
from attempts.values.rows import RETENTION_DAYS
from costledger import clock
from costledger.db.transactions import delete_in_batches
from guilds.directory import purge_deleted_guilds
from guilds.models import Guild, Invitation

LONG_RETENTION_DAYS = 400


def first_kept_day(days: int) -> date:
    """Today is the first of the days that are kept."""
    return clock.today() - (days - 1) * clock.DAY


def clean_up() -> Counter[str]:
    """Return how many rows went from each table."""
    purge_deleted_guilds()
    store.sweep()
    deleted: Counter[str] = Counter()
    Session.objects.filter(expire_date__lt=clock.now()).delete()
    for guild_id in list(Guild.objects.values_list("id", flat=True)):
        for rows in _expired(guild_id):
            deleted[rows.model._meta.db_table] += delete_in_batches(rows)
    return +deleted


def _expired(guild_id: str) -> Iterator[QuerySet[Any]]:
    day, long_ago = first_kept_day(RETENTION_DAYS), first_kept_day(LONG_RETENTION_DAYS)
    moment = clock.midnight(day)
    yield Attempt.objects.of(guild_id).filter(started_at__lt=moment)
    yield Total.objects.of(guild_id).filter(day__lt=day)
    yield Evaluation.objects.of(guild_id).filter(
        status__in=Evaluation.Status.values, created_at__lt=moment
    )

    yield SettledRequest.objects.of(guild_id).filter(day__lt=day)
    yield RequestHour.objects.of(guild_id).filter(hour__lt=moment)
    yield Deduction.objects.of(guild_id).filter(day__lt=day)

    meters = Meter.objects.of(guild_id)
    yield meters.filter(period__lt=f"{day:%Y-%m}")
    yield meters.filter(period__lt=clock.today().isoformat(), period__contains="T")  # Minutes.
    scans = Scan.objects.of(guild_id).filter(ended_at__lt=moment)
    yield meters.filter(period=EVER, scope__in=[key_of_scan(guild_id, s.id)[2] for s in scans])
    yield scans

    yield QuotaDay.objects.of(guild_id).filter(day__lt=long_ago)
    yield LegacyDay.objects.of(guild_id).filter(day__lt=long_ago)
    yield Event.objects.of(guild_id).filter(at__lt=clock.midnight(long_ago))
    yield GpuInterval.objects.of(guild_id).filter(ended_at__lt=clock.midnight(long_ago))
    yield Invitation.objects.of(guild_id).filter(expires_at__lt=clock.now())
