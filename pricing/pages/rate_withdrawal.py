"""Withdrawing a revision or retiring a rate, after a look at what calls will then cost."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from costledger import wire
from guilds.access import Permission, Principal
from guilds.pages.forms import Form
from guilds.pages.views import done, guild_page, show
from pricing.pages import timelines
from pricing.rates import revisions
from pricing.rates.changes import Change, StaleRevision
from pricing.rates.names import Names
from pricing.rates.source import PriceSource


class WithdrawalForm(Form):
    seen = forms.IntegerField(widget=forms.HiddenInput)


@guild_page("rates", Permission.MANAGE)
def withdraw_rate(request: HttpRequest, principal: Principal) -> HttpResponse:
    """With no `?revision=`, it retires the whole rate."""
    guild_id, named = principal.guild.id, wire.convert(request.GET.dict(), timelines.Named)
    if named.model is None:
        return show(request, "pricing/withdraw", named=named)
    series = revisions.Series(guild_id, named.model, named.provider)
    rate_page = f"{reverse('edit-rate', args=[guild_id])}?{named.query()}"

    def carry_out(seen: int | None = None, *, dry_run: bool = False) -> Change:
        if named.revision is None:
            return revisions.retire(series, principal.actor, seen=seen, dry_run=dry_run)
        return revisions.withdraw(
            series, named.revision, principal.actor, seen=seen, dry_run=dry_run
        )

    form, is_stale = WithdrawalForm(request), False
    if form.is_valid():
        try:
            return done(request, _news(carry_out(form.cleaned_data["seen"]), named), rate_page)
        except StaleRevision:
            is_stale = True
    change = carry_out(dry_run=True)
    if not change:
        return done(request, _news(change, named), rate_page)
    form.is_bound, form.initial = False, {"seen": change.before.version}
    return show(
        request,
        "pricing/withdraw",
        form=form,
        named=named,
        is_stale=is_stale,
        rate_page=rate_page,
        effect=timelines.effect_of(change, PriceSource.of(guild_id), Names(guild_id)),
    )


def _news(change: Change, named: timelines.Named) -> str:
    if not change:
        return "That is already done, so nothing changed."
    return f"Retired the rate of {change}." if named.revision is None else timelines.news_of(change)
