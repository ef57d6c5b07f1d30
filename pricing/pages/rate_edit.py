"""One rate: its timeline, and the form that changes it."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from costledger import clock, wire
from guilds.access import Principal
from guilds.pages.views import done, guild_page, show
from pricing.models import Rate
from pricing.pages import timelines
from pricing.pages.rate_form import RateForm
from pricing.pages.rate_saving import Sending
from pricing.pages.rate_values import fixed_values, shown_values, when_and_why
from pricing.rates.names import Names
from pricing.rates.outlook import Outlook
from pricing.rates.source import PriceSource
from pricing.rates.timeline import Timeline

MAX_SUGGESTIONS = 200


@guild_page("rates")
def edit_rate(request: HttpRequest, principal: Principal) -> HttpResponse:
    """`?revision=` opens one revision, or with 0, what is in force."""
    guild_id, named = principal.guild.id, wire.convert(request.GET.dict(), timelines.Named)
    prices, names = PriceSource.of(guild_id), Names(guild_id)
    key, now = (named.model or "", named.provider), clock.now()
    own, in_force = prices.own.timeline(*key), Outlook(prices, names, *key).rate_at(now)
    fallback = None if own.at(now) else in_force
    opened = _opened(own, named.revision)
    edited = opened if opened in (own.at(now), *own.scheduled(now)) else None
    source = opened or in_force
    values = shown_values(source, edited) | fixed_values(*key, own, source, edited)
    if opened and opened.effective_at > now:  # A cancelled one too: it must not start today.
        values |= when_and_why(opened.effective_at, opened.note)
    form = RateForm(request, values)
    if own.standing:
        form.fix_names()
    page: dict[str, Any] = {"edited": edited}
    if form.is_valid():
        with form.showing_refusals():
            sending = Sending(principal, form, prices, names)
            if news := sending.save(request.POST.get("then", "")):
                return done(request, news, reverse("rates", args=[guild_id]))
            page |= sending.page
    return show(
        request,
        "pricing/edit",
        form=form,
        named=named,
        now=now,
        in_force=in_force,
        own=own,
        entries=timelines.entries(own),
        fallback=fallback,
        inherited=fallback and timelines.entries(_timeline_of(prices, fallback)),
        models=sorted(names.models.names)[:MAX_SUGGESTIONS],
        providers=sorted(names.providers.names)[:MAX_SUGGESTIONS],
        **page,
    )


def _opened(own: Timeline, asked_for: int | None) -> Rate | None:
    """Whoever comes back to a rate whose last change is scheduled most likely means that one."""
    if asked_for is None:
        return own.latest if own.latest in own.scheduled(clock.now()) else None
    return own.numbered(asked_for)


def _timeline_of(prices: PriceSource, rate: Rate) -> Timeline:
    book = prices.lists.book if rate.is_list else prices.house if rate.is_house else prices.own
    return book.timeline(rate.model, rate.provider)
