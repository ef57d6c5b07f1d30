"""Which evaluations go next, and which worker has them.

A running evaluation's `due_at` is the end of its lease, so a dead worker's work comes due again.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet, Window
from django.db.models.functions import RowNumber

from attempts.evaluations.models import Evaluation
from attempts.evaluations.slots import Slots
from costledger import clock

BATCH_EVALUATIONS = 256
BATCH_BYTES = 32 * 2**20


def next_in_turn(running: Collection[Evaluation]) -> tuple[list[int], bool]:
    """The ids to take beside those `running`, and whether more may be due."""
    slots, running_ids = Slots(running), {row.pk for row in running}
    passed_over = slots.guilds_without_room()
    due = _first_due(passed_over)
    chosen, size = [], 0
    for pk, guild_id, payload_bytes in due:
        if size < BATCH_BYTES and pk not in running_ids and slots.has_room_for(guild_id):
            slots.occupy(guild_id, payload_bytes)
            chosen.append(pk)
            size += payload_bytes
    return chosen, bool(passed_over) or len(chosen) < len(due) or len(due) == BATCH_EVALUATIONS


def _first_due(passed_over: list[str]) -> list[tuple[int, str, int]]:
    """Each guild's first, then each guild's second, and so on. Its live work precedes its scans."""
    place = Window(RowNumber(), partition_by="guild", order_by=["priority", "due_at"])
    # Every priority is named, so that the index on priority and time can be used.
    due = Evaluation.across_guilds.filter(
        priority__in=Evaluation.Priority.values, due_at__lte=clock.now()
    )
    in_turn = due.exclude(guild__in=passed_over).order_by(place, "priority", "due_at")
    return list(in_turn.values_list("pk", "guild_id", "payload_bytes")[:BATCH_EVALUATIONS])


def take(ids: list[int], lease: UUID) -> list[Evaluation]:
    """Lease those of these evaluations that no other worker has taken meanwhile."""
    with transaction.atomic():
        locked = Evaluation.across_guilds.select_for_update(skip_locked=True).in_bulk(ids)
        now, rows = clock.now(), (locked[pk] for pk in ids if pk in locked)
        taken = [row for row in rows if row.due_at and row.due_at <= now]
        _rows(taken).update(status=Evaluation.Status.RUNNING, lease=lease, due_at=_lease_end())
    return taken


def renew(rows: Iterable[Evaluation], lease: UUID) -> None:
    _rows(rows).filter(lease=lease).update(due_at=_lease_end())


def requeue(rows: Iterable[Evaluation], lease: UUID, wait_seconds: float) -> None:
    due_at = clock.now() + timedelta(seconds=wait_seconds)
    leased = _rows(rows).filter(lease=lease)
    leased.update(status=Evaluation.Status.QUEUED, lease=None, due_at=due_at)


def finish(rows: Iterable[Evaluation], lease: UUID, status: str, error: str) -> None:
    leased = _rows(rows).filter(lease=lease)
    leased.update(status=status, error=error, lease=None, due_at=None, finished_at=clock.now())


@contextmanager
def still_held(rows: Iterable[Evaluation], lease: UUID) -> Iterator[set[int]]:
    """Lock these rows, and give the ids of those that this lease still holds.

    A worker that stalled past its lease must not overwrite the work of the one that took over.
    """
    with transaction.atomic():
        holders = _rows(rows).order_by("pk").select_for_update().values_list("pk", "lease")
        yield {pk for pk, holder in holders if holder == lease}


def _rows(rows: Iterable[Evaluation]) -> QuerySet[Evaluation]:
    return Evaluation.across_guilds.filter(pk__in=[row.pk for row in rows])


def _lease_end() -> datetime:
    return clock.now() + timedelta(seconds=settings.EVALUATION_LEASE_SECONDS)
