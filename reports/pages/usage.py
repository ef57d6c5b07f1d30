"""The Cost & Usage page."""

from django.http import HttpRequest, HttpResponse

from attempts.ledger.models import LegacyDay, Total
from attempts.limits.status import nearest_budget
from costledger.db.transactions import snapshot
from guilds.access import Principal
from guilds.pages.views import guild_page, show
from reports.pages.dashboard import Dashboard, DashboardQuery
from reports.pages.filters import Filters
from reports.pages.onboarding import first_steps
from reports.usage.attempt_selection import AttemptSelection
from reports.usage.buckets import legacy_totals
from reports.usage.retrospective import retrospective_estimates
from reports.usage.selection import Selection


@guild_page("usage")
def usage(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild, filters = principal.guild, Filters(request.GET, DashboardQuery)
    steps = first_steps(request, guild) if principal.may_manage else None
    if not (Total.objects.of(guild.id).exists() or LegacyDay.objects.of(guild.id).exists()):
        return show(request, "reports/onboarding", steps=steps)
    with snapshot():  # So that the parts of the page add up.
        board, budget = Dashboard(guild, filters), nearest_budget(guild.id)
        estimates = retrospective_estimates(guild.id, filters.selection)
        return show(
            request,
            "reports/usage",
            steps=steps,
            filters=filters,
            board=board,
            legacy=legacy_totals(guild.id, filters.selection),
            retrospective=[each for each in estimates if board.belongs(each.currency)],
            budget=budget if budget and board.belongs(budget.cap.currency) else None,
            overdue=board.total.pending and _count_overdue(guild.id, filters.selection),
        )


def _count_overdue(guild_id: str, selection: Selection) -> int:
    shared = {name: getattr(selection, name) for name in Selection.__struct_fields__}
    return AttemptSelection(**shared, problem="overdue").attempts(guild_id).count()
