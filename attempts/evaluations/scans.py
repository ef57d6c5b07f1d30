from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from attempts.evaluations.models import Evaluation
from attempts.limits.meters import key_of_scan, read_meters
from attempts.limits.models import Scan
from costledger import clock
from costledger.errors import Conflict, Invalid, NotFound
from guilds.changes import audit, expire_cached_terms, locked

MAX_UNFINISHED_SCANS = 20
MAX_CEILING = 100_000_000
LISTED_SCANS = 100


def get_scan(guild_id: str, scan_id: UUID) -> Scan:
    scan = Scan.objects.of(guild_id).filter(id=scan_id).first()
    if scan is None:
        raise NotFound("This guild has no such scan.", "scan_not_found")
    return scan


def recent_scans(guild_id: str) -> list[Scan]:
    """Unfinished scans first, so that none of them falls off the list."""
    scans = Scan.objects.of(guild_id).order_by("-created_at")
    return [*scans.filter(ended_at=None), *scans.exclude(ended_at=None)[:LISTED_SCANS]]


def attempts_made(scans: Sequence[Scan]) -> list[int]:
    keys = [key_of_scan(scan.guild_id, scan.id) for scan in scans]
    readings = read_meters(keys)
    return [readings[key].attempts for key in keys]


def open_scan(guild_id: str, label: str, cutoff: datetime | None, ceiling: int, actor: str) -> Scan:
    if cutoff and cutoff > clock.now():
        raise Invalid("A scan's cutoff cannot be in the future.")
    scan = Scan(guild_id=guild_id, label=label, cutoff=cutoff or clock.now(), ceiling=ceiling)
    with locked(guild_id):
        if Scan.objects.of(guild_id).filter(ended_at=None).count() >= MAX_UNFINISHED_SCANS:
            raise Invalid(f"A guild can have {MAX_UNFINISHED_SCANS} unfinished scans at most.")
        scan.save()
        audit(guild_id, actor, "scan.opened", scan=str(scan.id), label=label, ceiling=ceiling)
        expire_cached_terms(guild_id)
    return scan


def set_state(guild_id: str, scan_id: UUID, state: str, actor: str) -> Scan:
    with locked(guild_id):
        scan = get_scan(guild_id, scan_id)
        if scan.state == state:
            return scan
        if scan.ended_at:
            raise Conflict("scan_ended", f"This scan is {scan.state}, and cannot change.")
        scan.state = state
        if state in (Scan.State.CANCELLED, Scan.State.FINISHED):
            scan.ended_at = clock.now()
        scan.save(update_fields=["state", "ended_at"])
        action = "resumed" if state == Scan.State.OPEN else state
        audit(guild_id, actor, f"scan.{action}", scan=str(scan.id), label=scan.label)
        expire_cached_terms(guild_id)
    # Work that was set aside while the scan was paused can now run, or be dropped.
    waiting = Evaluation.objects.of(guild_id).filter(status=Evaluation.Status.QUEUED)
    waiting.filter(scan_id=scan_id).update(due_at=clock.now())
    return scan


def note_progress(guild_id: str, scan_id: UUID, reached_at: datetime) -> Scan:
    Scan.objects.of(guild_id).filter(id=scan_id, ended_at=None).update(reached_at=reached_at)
    return get_scan(guild_id, scan_id)
