"""Rates: what is in force, and one model's history and form."""

from typing import Annotated, NamedTuple

import msgspec
from django.core.paginator import Paginator
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from costledger import clock, wire
from guilds.access import Principal
from guilds.pages.views import done, guild_page, show
from pricing.models import Rate
from pricing.pages.discounts import DiscountForm
from pricing.pages.rate_form import RateForm
from pricing.pages.shown import ShownRate
from pricing.rates import revisions
from pricing.rates.book import latest_rates
from pricing.rates.discounts import set_discount
from pricing.rates.source import PriceSource
from pricing.rates.used import without_typed_rates

RATES_PER_PAGE = 100


class Series(NamedTuple):
    latest: Rate
    in_force: ShownRate | None
    scheduled: list[ShownRate]


def _series(prices: PriceSource, latest: Rate) -> Series:
    book = prices.house if latest.is_house else prices.own
    return _timeline(latest, book.series(latest.model, latest.provider))


def _timeline(latest: Rate, ranked: list[Rate]) -> Series:
    now = clock.now()
    in_force = next((ShownRate(rate) for rate in ranked if rate.effective_at <= now), None)
    # Of several revisions for one future time, only the highest will ever apply.
    future = {rate.effective_at: rate for rate in reversed(ranked) if rate.effective_at > now}
    return Series(latest, in_force, [ShownRate(rate) for rate in future.values()])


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
            for provider, percent in form.changed_percents().items():
                set_discount(guild_id, provider, percent, principal.actor)
            return done(request, "The discounts apply to calls from now on.")
    if wanted := search.find.strip().lower():
        rates = rates.alias(name=Lower("model")).filter(name__contains=wanted)
    page = Paginator(rates, RATES_PER_PAGE).get_page(search.page)
    prices.house.preload(rate.model for rate in page)
    used = without_typed_rates(guild_id, prices)
    return show(
        request,
        "pricing/rates",
        page=page,
        find=search.find,
        listed=[_series(prices, rate) for rate in page],
        unpriced=used.unpriced,
        list_priced=[(each, ShownRate(each.rate)) for each in used.list_priced],
        form=form,
        has_discount=any(map(prices.discount_at, prices.lists.providers)),
    )


class _Named(msgspec.Struct):
    model: wire.ModelName | None = None
    provider: Annotated[str, wire.printable(64, min_length=0)] = ""


@guild_page("rates")
def edit_rate(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, named = principal.guild.id, wire.convert(request.GET.dict(), _Named)
    prices, key = PriceSource.of(guild_id), (named.model or "", named.provider)
    own = prices.own.series(*key)
    ranked = own or prices.house.series(*key) or prices.lists.series(*key)
    newest_first = sorted(ranked, key=lambda rate: -rate.revision)
    history = [ShownRate(rate) for rate in newest_first]
    shown = _timeline(newest_first[0], ranked).in_force or history[0] if history else None
    form = RateForm(request, shown, model=named.model, provider=named.provider, revision=len(own))
    other_change = None
    if own:
        form.fields["model"].disabled = form.fields["provider"].disabled = True
    if form.is_valid():
        with form.showing_refusals():
            try:
                revision = form.cleaned_data["revision"]
                rate = revisions.revise(guild_id, form.terms(), revision, principal.actor)
                return done(request, f"Saved {rate}.", reverse("rates", args=[guild_id]))
            except revisions.StaleRevision as stale:
                # Having seen the other change, the user may save over it.
                other_change = stale.current
                form.data = request.POST.copy()
                form.data["revision"] = str(other_change.revision if other_change else 0)
    return show(
        request,
        "pricing/edit",
        form=form,
        model=named.model,
        history=history,
        other_change=other_change and ShownRate(other_change),
    )
