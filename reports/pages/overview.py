"""For operators: cost across all guilds."""

from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse
from msgspec.structs import replace

from attempts.ledger.models import Total
from attempts.ledger.tallies import tally_by
from costledger.errors import NotFound
from guilds.models import Guild
from guilds.pages.views import show
from reports.columns import Column
from reports.pages.filters import Filters
from reports.usage.rankings import currencies_in, dearest_first
from reports.usage.selection import Selection

PAGE_ROWS = 50


@login_required
def overview(request: Any) -> HttpResponse:
    if not request.user.is_superuser:
        raise NotFound("There is nothing at this address.")
    filters = Filters(request.GET, Selection)
    in_range = Total.across_guilds.filter(
        day__gte=filters.start, day__lt=filters.end, attempts__gt=0
    ).exclude(guild__in=Guild.objects.filter(deleting=True))
    simulated = Q(guild__in=Guild.objects.filter(simulated=True))
    in_any_currency = in_range.filter(**replace(filters.selection, currency=None).filters())
    real_costs = currencies_in(in_any_currency.exclude(simulated))
    only_simulated = in_any_currency.exclude(currency__in=[each.currency for each in real_costs])
    filters.choose_currency(real_costs + currencies_in(only_simulated))
    totals = in_range.filter(**filters.selection.filters())
    ranked = dearest_first(tally_by([totals], "guild_id").values())
    page = Paginator(ranked, PAGE_ROWS).get_page(request.GET.get("page"))
    guilds = Guild.objects.in_bulk([each.key for each in page])
    paid = tally_by([totals.exclude(simulated).filter(operator_paid=True)], "guild_id")
    return show(
        request,
        "reports/overview",
        filters=filters,
        page=page,
        total=tally_by([totals.exclude(simulated)]).get(()),
        column=Column(each.cost_micros for each in (*page, *paid.values())),
        rows=[(guilds.get(each.key), each, paid.get((each.key,))) for each in page],
    )
