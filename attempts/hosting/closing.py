"""Closes a day to settling, so that its receipts can be built with no lock held."""

from datetime import date
from itertools import islice

from django.db.models import Exists, OuterRef, QuerySet

from attempts.hosting.models import Deduction
from attempts.hosting.settings import hosting_of
from attempts.ledger.models import Attempt, Total
from attempts.ledger.queries import attempts_in
from guilds.changes import locked

BATCH_ATTEMPTS = 500


def unsettled_totals(guild_id: str) -> QuerySet[Total]:
    return Total.objects.of(guild_id).filter(settled=False, attempts__gt=0).exclude(role="")


def close_day(guild_id: str, day: date) -> None:
    """Give the day every unsettled cost that no earlier day has, then close it.

    A cost that becomes known later falls to a later day, so each is counted exactly once.
    """
    deducted = Deduction.objects.of(guild_id).filter(attempt_id=OuterRef("uuid"))
    costed = unsettled_totals(guild_id).filter(day__lte=day, costed__gt=0)
    loose = attempts_in(guild_id, costed).filter(~Exists(deducted), day__lte=day)
    candidates = iter(list(loose.exclude(cost_micros=None).values_list("pk", flat=True)))
    while True:
        batch = list(islice(candidates, BATCH_ATTEMPTS))
        with locked(guild_id):
            hosting = hosting_of(guild_id)
            if hosting.closed_through and hosting.closed_through >= day:
                return
            if not batch:
                hosting.closed_through = day
                hosting.save()
                return
            still_loose = Attempt.across_guilds.filter(
                ~Exists(deducted), pk__in=batch, settled=False
            )
            Deduction.across_guilds.bulk_create(
                Deduction(
                    guild_id=guild_id,
                    attempt_id=attempt.uuid,
                    day=day,
                    key=attempt.key,
                    currency=attempt.currency,
                    cost_micros=attempt.cost_micros,
                )
                for attempt in still_loose
            )
