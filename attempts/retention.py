"""Deletes what has expired, in bounded batches. Safe to repeat, and to run twice at once.

One query for each table finds the guilds that have something to delete. Only those are visited.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from typing import Any, NamedTuple

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import OperationalError
from django.db.models import OuterRef, QuerySet, Subquery

from attempts.evaluations import store
from attempts.evaluations.models import Evaluation
from attempts.hosting.models import Deduction, GpuInterval, RequestHour, SettledRequest
from attempts.ledger.itemizing import catch_up
from attempts.ledger.models import Attempt, HourTotal, LegacyDay, LineTotal, Total
from attempts.ledger.stored import StoredObject
from attempts.ledger.totals import MEASURES
from attempts.limits.meters import EVER, key_of_scan
from attempts.limits.models import Event, Meter, QuotaDay, RefusalCount, Scan
from attempts.values.rows import RETENTION_DAYS
from costledger import clock
from costledger.db.transactions import delete_in_batches
from costledger.errors import NotFound
from guilds.changes import locked
from guilds.directory import purge_deleted_guilds
from guilds.models import Guild, Invitation, Submission

logger = logging.getLogger(__name__)

LONG_RETENTION_DAYS = 400


class _Expiry(NamedTuple):
    """Those of `rows` whose `column` is before `cutoff`. An index on (guild, column) finds them."""

    rows: QuerySet[Any]
    column: str
    cutoff: Any

    def by_guild(self) -> Iterator[QuerySet[Any]]:
        # Asking for each guild's oldest row forces one index lookup for each. With EXISTS or
        # DISTINCT, the database may choose to read the whole table.
        oldest = self.rows.filter(guild=OuterRef("pk")).order_by(self.column).values(self.column)
        guilds = Guild.objects.alias(oldest=Subquery(oldest[:1])).filter(oldest__lt=self.cutoff)
        expired = self.rows.filter(**{f"{self.column}__lt": self.cutoff})
        for guild_id in guilds.values_list("id", flat=True):
            yield expired.filter(guild_id=guild_id)


def first_kept_day(days: int) -> date:
    """Today is the first of the days that are kept."""
    return clock.today() - (days - 1) * clock.DAY


def clean_up() -> Counter[str]:
    """Return how many rows went from each table."""
    purge_deleted_guilds()
    store.sweep()
    delete_in_batches(Session.objects.filter(expire_date__lt=clock.now()))
    before_any_session = clock.now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)
    delete_in_batches(Submission.objects.filter(at__lt=before_any_session))
    deleted: Counter[str] = Counter()
    for rows in _expired():
        deleted[rows.model._meta.db_table] += delete_in_batches(rows)
    catch_up()
    deleted[Total._meta.db_table] += _delete_emptied_totals()
    return +deleted


def _expiries(day: date, long_ago: date) -> Iterator[_Expiry]:
    moment, long_ago_moment = clock.midnight(day), clock.midnight(long_ago)
    yield _Expiry(Attempt.across_guilds.all(), "started_at", moment)
    yield _Expiry(Total.across_guilds.all(), "day", day)
    yield _Expiry(HourTotal.across_guilds.all(), "day", day)
    yield _Expiry(LineTotal.across_guilds.all(), "day", day)
    for status in Evaluation.Status.values:  # Its index has the status before the time.
        yield _Expiry(Evaluation.across_guilds.filter(status=status), "created_at", moment)

    yield _Expiry(SettledRequest.across_guilds.all(), "day", day)
    yield _Expiry(RequestHour.across_guilds.all(), "hour", moment)
    yield _Expiry(Deduction.across_guilds.all(), "day", day)
    yield _Expiry(Meter.across_guilds.all(), "period", f"{day:%Y-%m}")
    yield _Expiry(RefusalCount.across_guilds.all(), "day", day)

    yield _Expiry(QuotaDay.across_guilds.all(), "day", long_ago)
    yield _Expiry(LegacyDay.across_guilds.all(), "day", long_ago)
    yield _Expiry(Event.across_guilds.all(), "at", long_ago_moment)
    yield _Expiry(GpuInterval.across_guilds.exclude(ended_at=None), "ended_at", long_ago_moment)
    yield _Expiry(StoredObject.across_guilds.exclude(kept_until=None), "kept_until", clock.today())
    yield _Expiry(Invitation.across_guilds.all(), "expires_at", clock.now())


def _expired() -> Iterator[QuerySet[Any]]:
    """Sets of rows to delete, in order. Each belongs to one guild."""
    day = first_kept_day(RETENTION_DAYS)
    for expiry in _expiries(day, first_kept_day(LONG_RETENTION_DAYS)):
        yield from expiry.by_guild()

    minutes = Meter.across_guilds.filter(period__contains="T", period__lt=clock.today().isoformat())
    for guild_id in _guilds_of(minutes):
        yield minutes.filter(guild_id=guild_id)

    ended = Scan.across_guilds.filter(ended_at__lt=clock.midnight(day))
    for guild_id in _guilds_of(ended):
        scans = ended.filter(guild_id=guild_id)
        scopes = [key_of_scan(guild_id, scan.id)[2] for scan in scans]
        yield Meter.objects.of(guild_id).filter(period=EVER, scope__in=scopes)
        yield scans


def _guilds_of(rows: QuerySet[Any]) -> list[str]:
    return list(rows.values_list("guild_id", flat=True).distinct())


def _delete_emptied_totals() -> int:
    """An attempt that ends moves to another bucket, and may leave a row of zeros behind.

    Commits add to a row and create it if it is missing, so a row of zeros is as good as none.
    A late commit can still reach a past day; the guild's lock keeps it from a deadlock with us.
    """
    emptied = Total.across_guilds.filter(day__lt=clock.today(), **dict.fromkeys(MEASURES, 0))
    deleted = 0
    for guild_id in _guilds_of(emptied):
        try:
            with suppress(NotFound):  # The guild is being deleted.
                rows = emptied.filter(guild_id=guild_id)
                deleted += delete_in_batches(rows, within=partial(locked, guild_id))
        except OperationalError:
            logger.warning("Emptied totals are left for the next run.", extra={"guild": guild_id})
    return deleted
