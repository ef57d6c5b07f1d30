from datetime import date, datetime, timedelta

from django.conf import settings
from django.db.models import QuerySet

from attempts.ledger.models import Attempt, Total
from attempts.values.completion import PENDING
from costledger import clock


def call_deadline_before(now: datetime) -> datetime:
    """An attempt that began before this and is still pending will not report back."""
    return now - timedelta(seconds=settings.CALL_DEADLINE_SECONDS)


def attempts_in(guild_id: str, totals: QuerySet[Total]) -> QuerySet[Attempt]:
    """Attempts in the buckets of these totals, found by index however few they are."""
    buckets = set(totals.filter(attempts__gt=0).values_list("bucket", flat=True))
    return Attempt.objects.of(guild_id).filter(bucket__in=buckets)


def pending_attempts(guild_id: str, since: date, **dimensions: str) -> QuerySet[Attempt]:
    totals = Total.objects.of(guild_id).filter(day__gte=since, outcome__in=PENDING, **dimensions)
    return attempts_in(guild_id, totals).filter(started_at__gte=clock.midnight(since))
