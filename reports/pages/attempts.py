"""The Attempts page, and its CSV."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import F
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, StreamingHttpResponse
from django.urls import reverse
from msgspec.structs import replace

from attempts.ledger.costing import was_never_sent
from attempts.ledger.shapes import duration_ms
from attempts.protocols.batches import SERVICE_TIER
from attempts.values.rows import AttemptRow
from attempts.values.status import status_of
from costledger import clock
from costledger.errors import Invalid
from costledger.http.demands import heavy
from guilds.access import Principal
from guilds.pages.views import guild_page, show
from reports.columns import Column
from reports.pages.controls import controls, from_controls
from reports.pages.filters import Filters
from reports.usage import export, listing
from reports.usage.attempt_selection import AttemptSelection, PagedSelection
from reports.usage.rankings import currencies_in

PAGE_ROWS = 50


class Listed(NamedTuple):
    attempt: AttemptRow
    status: str
    duration_ms: int | None
    is_unsent: bool
    is_batch: bool


def listed(attempt: AttemptRow) -> Listed:
    status: str = status_of(attempt)
    if is_unsent := was_never_sent(attempt):
        status = "Not sent"
    elif attempt.is_awaited:
        status = "Awaited"
    is_batch = attempt.usage.service_tier == SERVICE_TIER and bool(attempt.completion.parts)
    return Listed(attempt, status, duration_ms(attempt), is_unsent, is_batch)


def table_of(attempts: Sequence[AttemptRow]) -> dict[str, Any]:
    """What the template of a table of attempts takes."""
    column = Column((each.cost_micros for each in attempts), exact=True)
    return {"rows": list(map(listed, attempts)), "column": column}


def _filters(request: HttpRequest, guild_id: str, shape: type[AttemptSelection]) -> Filters:
    filters = Filters(request.GET, shape)
    if filters.selection.sort == "cost":
        filters.choose_currency(
            currencies_in(replace(filters.selection, currency=None).rows(guild_id))
        )
    return filters


@guild_page("attempts")
def attempts(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id = principal.guild.id
    if "controls" in request.GET:
        return HttpResponseRedirect(
            request.path + Filters(from_controls(request.GET), PagedSelection).url()
        )
    if wanted := request.GET.get("find", "").strip():
        return _search(request, guild_id, wanted)
    filters = _filters(request, guild_id, PagedSelection)
    selection = filters.selection
    try:
        rows, cursor = listing.page(guild_id, selection, selection.cursor(), PAGE_ROWS)
    except Invalid:  # The link's place in the list is lost.
        rows, cursor = listing.page(guild_id, selection, None, PAGE_ROWS)
    following = cursor and filters.url(
        before=clock.format_time(cursor.started_at), beforeId=cursor.id
    )
    return show(
        request,
        "reports/attempts",
        filters=filters,
        controls=controls(guild_id, filters),
        **table_of(rows),
        following=following,
        by_cost=filters.url(sort="cost"),
        by_time=filters.url(sort=None),
        unranked=selection.sort == "cost" and _has_unranked(guild_id, selection),
        uncovered_url=filters.url(sort=None, problem="notCovered"),
    )


def _has_unranked(guild_id: str, selection: AttemptSelection) -> bool:
    if selection.names_few or selection.hour is not None:
        return selection.attempts(guild_id).filter(cost_micros=None).exists()
    return selection.totals(guild_id).filter(costed__lt=F("attempts")).exists()


def _search(request: HttpRequest, guild_id: str, wanted: str) -> HttpResponse:
    """An id is looked for in the whole window, whatever the range and filters were."""
    filters = Filters({"range": "90d", "id": wanted}, AttemptSelection)
    if not filters.selection.id:
        filters = Filters(request.GET, AttemptSelection)
        return show(
            request,
            "reports/attempts",
            filters=filters,
            wanted=wanted,
            controls=controls(guild_id, filters),
        )
    rows = listing.page(guild_id, filters.selection, None, 2).rows
    if len(rows) == 1:
        return HttpResponseRedirect(reverse("attempt", args=[guild_id, rows[0].uuid]))
    return HttpResponseRedirect(request.path + filters.url())


@heavy("GET")
@guild_page("attempts")
def download(request: HttpRequest, principal: Principal) -> StreamingHttpResponse:
    guild_id = principal.guild.id
    filters = _filters(request, guild_id, AttemptSelection)
    name = f"{guild_id}-{filters.start}-{filters.last_day}.csv"
    return StreamingHttpResponse(
        export.whole_csv(guild_id, filters.selection, for_excel=True),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )
