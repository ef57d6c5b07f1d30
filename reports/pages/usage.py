"""Cost & Usage, the list of attempts, and one attempt."""

import math
from uuid import UUID

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse

from attempts.ledger.costing import explained_cost, source_of
from attempts.ledger.models import Attempt, LegacyDay, Total
from attempts.ledger.queries import pending_attempts, read_attempts
from attempts.limits.deadline import call_deadline_before
from attempts.limits.status import nearest_budget
from attempts.values.rows import AttemptRow
from attempts.values.status import status_of
from costledger import clock
from costledger.errors import NotFound
from costledger.http.demands import heavy
from guilds.access import Principal
from guilds.pages.views import guild_page, show
from pricing.models import Rate
from pricing.money import MILLION, to_decimal_string
from pricing.rates.discounts import percent_text
from reports.pages.dashboard import Dashboard, DashboardQuery
from reports.pages.filters import Filters
from reports.pages.onboarding import first_steps
from reports.usage import export, listing
from reports.usage.buckets import legacy_totals
from reports.usage.listing import PagedSelection
from reports.usage.retrospective import retrospective_estimates
from reports.usage.selection import Selection

PAGE_ROWS = 50
CORRELATION_ROWS = 200


@guild_page("usage")
def usage(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild, filters = principal.guild, Filters(request, DashboardQuery)
    if not (Total.objects.of(guild.id).exists() or LegacyDay.objects.of(guild.id).exists()):
        return show(request, "reports/onboarding", **first_steps(request, guild))
    overdue = call_deadline_before(clock.now())
    pending = pending_attempts(guild.id, clock.midnight(filters.start)).filter(
        outcome="dispatching"
    )
    return show(
        request,
        "reports/usage",
        filters=filters,
        board=Dashboard(guild, filters),
        legacy=legacy_totals(guild.id, filters.selection),
        retrospective=retrospective_estimates(guild.id, filters.selection),
        budget=nearest_budget(guild.id),
        old_pending=pending.filter(
            started_at__lt=min(overdue, clock.midnight(filters.end))
        ).count(),
    )


@guild_page("attempts")
def attempts(request: HttpRequest, principal: Principal) -> HttpResponse:
    filters = Filters(request, PagedSelection)
    selection = filters.selection
    listed, cursor = listing.page(principal.guild.id, selection, selection.cursor(), PAGE_ROWS)
    older = cursor and filters.url(before=clock.format_time(cursor.started_at), beforeId=cursor.id)
    rows = [(attempt, status_of(attempt)) for attempt in listed]
    return show(request, "reports/attempts", filters=filters, rows=rows, older=older)


@heavy("GET")
@guild_page("attempts")
def download(request: HttpRequest, principal: Principal) -> StreamingHttpResponse:
    guild_id, filters = principal.guild.id, Filters(request, Selection)
    name = f"{guild_id}-{filters.start}-{filters.last_day}.csv"
    return StreamingHttpResponse(
        export.whole_csv(guild_id, filters.selection),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


@guild_page("attempts")
def attempt_detail(request: HttpRequest, principal: Principal, id: UUID) -> HttpResponse:
    ledger = Attempt.objects.of(principal.guild.id)
    found = read_attempts(ledger.filter(uuid=id))
    if not found:
        raise NotFound("This guild has no such attempt.", "attempt_not_found")
    [attempt] = found
    related = read_attempts(ledger.filter(correlation_id=attempt.correlation_id)[:CORRELATION_ROWS])
    related.sort(key=lambda each: (each.started_at, each.verification, each.retry))
    # By id, and not by guild: it may be a house rate.
    rate = Rate.across_guilds.filter(pk=attempt.rate_id).first() if attempt.rate_id else None
    cost = explained_cost(attempt)
    rows = [(each, status_of(each)) for each in related]
    return show(
        request,
        "reports/attempt",
        attempt=attempt,
        status=status_of(attempt),
        rows=rows,
        rate=rate,
        source=source_of(attempt, cost),
        discount=attempt.list_discount and percent_text(attempt.list_discount),
        facts=_facts(attempt),
        lines=[(line, _in_units(math.floor(line.exact))) for line in cost.lines],
        unrounded=None if cost.exact is None else _in_units(cost.exact),
        gaps=cost.gaps,
    )


def _facts(attempt: AttemptRow) -> list[tuple[str, object]]:
    return [
        ("Answered by", attempt.served_model),
        ("Provider", attempt.provider),
        ("Service tier", attempt.usage.service_tier),
        ("Region", attempt.usage.region),
        ("Key", attempt.key),
        ("Paid by", attempt.operator_paid and "the operator"),
        ("Rules", ", ".join(attempt.rule_ids)),
        ("Analysis", attempt.analysis_kind),
        ("Mode", attempt.mode),
        ("Task", attempt.task),
        ("Role", attempt.role),
        ("Scan", attempt.scan_id),
    ]


def _in_units(exact: int) -> str:
    return to_decimal_string(exact, scale=MILLION * MILLION)
