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
from pricing.pages.in_use import models_in_use
from pricing.pages.rate_form import RateForm
from pricing.pages.shown import ShownRate
from pricing.rates import revisions
from pricing.rates.book import PriceSource, latest_rates

MAX_LISTED_MODELS = 200
RATES_PER_PAGE = 100


class Series(NamedTuple):
    latest: Rate
    in_force: ShownRate | None
    scheduled: list[ShownRate]


def _series(prices: PriceSource, latest: Rate) -> Series:
    book = prices.house if latest.is_house else prices.own
    ranked, now = book.series(latest.model, latest.provider), clock.now()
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
    prices, now, rates = PriceSource.of(guild_id), clock.now(), latest_rates(guild_id)
    if wanted := search.find.strip().lower():
        rates = rates.alias(name=Lower("model")).filter(name__contains=wanted)
    page, in_use = Paginator(rates, RATES_PER_PAGE).get_page(search.page), models_in_use(guild_id)
    prices.house.preload([*(rate.model for rate in page), *(model for model, _ in in_use)])
    unpriced = sorted({model for model, at in in_use if not prices.rate_for(model, at, now)})
    return show(
        request,
        "pricing/rates",
        page=page,
        find=search.find,
        listed=[_series(prices, rate) for rate in page],
        unpriced=unpriced[:MAX_LISTED_MODELS],
    )


class _Named(msgspec.Struct):
    model: wire.ModelName | None = None
    provider: Annotated[str, wire.printable(64, min_length=0)] = ""


@guild_page("rates")
def edit_rate(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, named = principal.guild.id, wire.convert(request.GET.dict(), _Named)
    prices, key = PriceSource.of(guild_id), (named.model or "", named.provider)
    own = prices.own.series(*key)
    newest_first = sorted(own or prices.house.series(*key), key=lambda rate: -rate.revision)
    history = [ShownRate(rate) for rate in newest_first]
    shown = _series(prices, newest_first[0]).in_force or history[0] if history else None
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
