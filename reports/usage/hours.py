"""Where the sums of a day's hours are found."""

from datetime import date
from typing import Any

from django.db.models import F, QuerySet
from django.db.models.functions import ExtractHour

from attempts.ledger.models import Attempt
from costledger import clock
from reports.usage.selection import Selection


def hourly_rows(guild_id: str, selection: Selection, day: date) -> list[QuerySet[Any]]:
    """Rows with an `hour`, that together hold each of the day's attempts once."""
    selection, hour = selection.between(day, day + clock.DAY), ExtractHour("started_at")
    if selection.correlation_id:
        return [selection.attempts(guild_id).annotate(hour=hour)]
    # Pending attempts have no hourly totals, nor have those that are yet to be itemized.
    others = selection.totals(guild_id).exclude(itemized=F("attempts")).values("bucket")
    if not others.exists():
        return [selection.hour_totals(guild_id)]
    return [
        selection.hour_totals(guild_id).exclude(bucket__in=others),
        Attempt.objects.of(guild_id).filter(bucket__in=others, day=day).annotate(hour=hour),
    ]
