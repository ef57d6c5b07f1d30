from typing import Annotated, Literal
from uuid import UUID

from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from attempts.evaluations import scans
from attempts.limits.models import Scan
from costledger import clock, wire
from guilds.access import Permission
from guilds.api import GuildApiView, route


class NewScan(wire.Body):
    label: Annotated[str, wire.printable(100)]
    ceiling: Annotated[int, Meta(ge=1, le=scans.MAX_CEILING)]
    cutoff: str | None = None


class ScanChange(wire.Body):
    state: Literal["open", "paused", "cancelled"]


class ScanProgress(wire.Body):
    reached_at: str | None = None
    finished: bool = False


class ScanJson(wire.Body):
    id: UUID
    label: str
    state: str
    cutoff: str
    reached_at: str | None
    ceiling: int
    attempts: int


class ScanList(wire.Body):
    items: list[ScanJson]


def _present(*listed: Scan) -> list[ScanJson]:
    return [
        ScanJson(
            scan.id,
            scan.label,
            scan.state,
            clock.format_time(scan.cutoff),
            clock.format_time(scan.reached_at) if scan.reached_at else None,
            scan.ceiling,
            attempts,
        )
        for scan, attempts in zip(listed, scans.attempts_made(listed), strict=True)
    ]


class ScansView(GuildApiView):
    @route(Permission.VIEW_SCANS_AND_RECEIPTS, ScanList)
    def get(self, request: Request, guild: str) -> Response:
        """Unfinished scans, then the last 100 that ended."""
        return Response(ScanList(_present(*scans.recent_scans(guild))))

    @route(Permission.MANAGE, ScanJson, body=NewScan, status=201)
    def post(self, request: Request, guild: str) -> Response:
        """Open a review-only scan of messages older than `cutoff`, which is now if absent."""
        new = wire.decode(request.body, NewScan)
        cutoff = None if new.cutoff is None else clock.parse_time(new.cutoff, "cutoff")
        scan = scans.open_scan(guild, new.label, cutoff, new.ceiling, self.principal.actor)
        return Response(_present(scan)[0], status=201)


class ScanView(GuildApiView):
    @route(Permission.VIEW_SCANS_AND_RECEIPTS, ScanJson)
    def get(self, request: Request, guild: str, id: UUID) -> Response:
        """One scan. For its cost, filter any report by `scanId`."""
        return Response(_present(scans.get_scan(guild, id))[0])

    @route(Permission.MANAGE, ScanJson, body=ScanChange)
    def put(self, request: Request, guild: str, id: UUID) -> Response:
        """Pause, resume or cancel a scan."""
        state = wire.decode(request.body, ScanChange).state
        return Response(_present(scans.set_state(guild, id, state, self.principal.actor))[0])


class ScanProgressView(GuildApiView):
    @route(Permission.CALL, ScanJson, body=ScanProgress)
    def put(self, request: Request, guild: str, id: UUID) -> Response:
        """Say how far back the bot has got, so that it can carry on after a restart."""
        progress = wire.decode(request.body, ScanProgress)
        scan = scans.get_scan(guild, id)
        if progress.reached_at is not None:
            scan = scans.note_progress(
                guild, id, clock.parse_time(progress.reached_at, "reachedAt")
            )
        if progress.finished:
            scan = scans.set_state(guild, id, Scan.State.FINISHED, self.principal.actor)
        return Response(_present(scan)[0])
