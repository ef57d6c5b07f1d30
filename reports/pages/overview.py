"""For operators: cost across all guilds."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpResponse

from attempts.ledger.models import Total
from attempts.ledger.tallies import tally
from costledger.errors import NotFound
from guilds.models import Guild
from guilds.pages.views import show
from reports.pages.filters import Filters
from reports.usage.buckets import dearest_first
from reports.usage.selection import Selection


@login_required
def overview(request: Any) -> HttpResponse:
    if not request.user.is_superuser:
        raise NotFound("There is nothing at this address.")
    page_number = request.GET.get("page")
    request.GET = request.GET.copy()
    request.GET.pop("page", None)
    filters = Filters(request, Selection)
    totals = Total.across_guilds.filter(
        day__gte=filters.start, day__lt=filters.end, attempts__gt=0, **filters.selection.filters()
    ).exclude(guild__in=Guild.objects.filter(deleting=True))
    real = totals.exclude(guild__in=Guild.objects.filter(simulated=True))
    page = Paginator(dearest_first(tally(totals, "guild_id")), 50).get_page(page_number)
    guilds = Guild.objects.in_bulk([each.key for each in page])
    paid = tally(real.filter(operator_paid=True), "guild_id")
    paid_by_guild = {(each.key, each.currency): each for each in paid}
    return show(
        request,
        "reports/overview",
        filters=filters,
        page=page,
        summary=tally(real, None),
        rows=[(guilds.get(t.key), t, paid_by_guild.get((t.key, t.currency))) for t in page],
    )
