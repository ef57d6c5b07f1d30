"""The list of rates: what prices each model now, and what is scheduled."""

from typing import Annotated, NamedTuple

import msgspec
from django.core.paginator import Paginator
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse

from costledger import clock, wire
from guilds.access import Principal
from guilds.pages.views import done, guild_page, show
from pricing.models import Rate
from pricing.pages.discounts import DiscountForm
from pricing.pages.shown import ShownRate
from pricing.rates.book import latest_rates, retired_rates
from pricing.rates.names import Names
from pricing.rates.outlook import Outlook
from pricing.rates.source import PriceSource
from pricing.rates.used import without_typed_rates

RATES_PER_PAGE = 100


class Listed(NamedTuple):
    latest: Rate
    in_force: ShownRate | None  # Until its own first revision starts, what it falls back on.
    scheduled: list[ShownRate]
    has_unknown_provider: bool


def _listed(prices: PriceSource, names: Names, latest: Rate) -> Listed:
    now, key = clock.now(), (latest.model, latest.provider)
    timeline = (prices.house if latest.is_house else prices.own).timeline(*key)
    in_force = timeline.at(now) or Outlook(prices, names, *key).rate_at(now)
    return Listed(
        latest,
        ShownRate(in_force) if in_force else None,
        [ShownRate(rate) for rate in timeline.scheduled(now)],
        bool(latest.provider) and latest.provider not in names.providers.names,
    )


class _Search(msgspec.Struct):
    find: Annotated[str, wire.printable(200, min_length=0)] = ""
    page: str = ""


@guild_page("rates")
def rate_list(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, search = principal.guild.id, wire.convert(request.GET.dict(), _Search)
    prices, rates = PriceSource.of(guild_id), latest_rates(guild_id)
    form = DiscountForm(request, prices)
    if form.is_valid():
        with form.showing_refusals():
            if form.save(guild_id, principal.actor):
                return done(request, "The discounts apply to calls from now on.")
            return done(request, "These discounts already apply, so nothing changed.")
    retired = retired_rates(guild_id)
    if wanted := search.find.strip().lower():
        rates, retired = (
            each.alias(name=Lower("model")).filter(name__contains=wanted)
            for each in (rates, retired)
        )
    page = Paginator(rates, RATES_PER_PAGE).get_page(search.page)
    prices.house.preload(rate.model for rate in page)
    used, names = without_typed_rates(guild_id, prices), Names(guild_id)
    return show(
        request,
        "pricing/rates",
        page=page,
        find=search.find,
        listed=[_listed(prices, names, rate) for rate in page],
        retired=retired[:RATES_PER_PAGE],
        unpriced=used.unpriced,
        stated=used.stated,
        list_priced=[(each, ShownRate(each.rate)) for each in used.list_priced],
        form=form,
        has_discount=any(map(prices.discount_at, prices.lists.providers)),
    )
