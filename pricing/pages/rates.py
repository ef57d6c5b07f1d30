"""Rates: what is in force, and one model's history and form."""

from decimal import Decimal
from typing import Any, NamedTuple

import msgspec
from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from costledger import clock, wire
from costledger.errors import Invalid
from guilds.access import Principal
from guilds.pages.forms import Form, MomentField
from guilds.pages.views import done, guild_page, show
from pricing.models import Rate
from pricing.pages.in_use import models_in_use
from pricing.rates import revisions
from pricing.rates.book import PriceSource
from pricing.rates.shapes import PRICE_FIELDS, RateTerms

MAX_LISTED_MODELS = 200


class Series(NamedTuple):
    latest: Rate
    in_force: Rate | None
    scheduled: list[Rate]


def _series(prices: PriceSource, latest: Rate) -> Series:
    book = prices.house if latest.is_house else prices.own
    ranked, now = book.series[latest.model, latest.provider], clock.now()
    in_force = next((rate for rate in ranked if rate.effective_at <= now), None)
    # Of several revisions for one future time, only the highest will ever apply.
    future = {rate.effective_at: rate for rate in reversed(ranked) if rate.effective_at > now}
    return Series(latest, in_force, list(future.values()))


@guild_page("rates")
def rate_list(request: HttpRequest, principal: Principal) -> HttpResponse:
    prices, now = PriceSource.of(principal.guild.id), clock.now()
    in_use = models_in_use(principal.guild.id)
    return show(
        request,
        "pricing/rates",
        listed=[_series(prices, rate) for rate in prices.listing()],
        unpriced=sorted({model for model, at in in_use if not prices.rate_for(model, at, now)})[
            :MAX_LISTED_MODELS
        ],
    )


def _price(label: str, *, required: bool = False) -> forms.DecimalField:
    return forms.DecimalField(
        label=label, required=required, min_value=0, max_digits=15, decimal_places=6
    )


class RateForm(Form):
    revision = forms.IntegerField(min_value=0, widget=forms.HiddenInput)
    model = forms.CharField(max_length=200, help_text="Exactly as requests name it.")
    provider = forms.CharField(max_length=64, required=False, help_text="Empty is any provider.")
    currency = forms.RegexField(
        "^[A-Za-z]{3}$", strip=True, error_messages={"invalid": "Give a code such as USD."}
    )
    effective_at = MomentField(
        "Effective from (UTC)", "Empty is now. Recorded attempts never change."
    )
    per_million = _price("Input", required=True)
    output_per_million = _price("Output")
    cache_read_per_million = _price("Cache read")
    cache_write_per_million = _price("Cache write")
    long_cache_write_per_million = _price("Long cache write")
    tier_above = forms.IntegerField(
        label="Above this many input tokens", required=False, min_value=0, max_value=wire.MAX_COUNT
    )
    note = forms.CharField(max_length=500, required=False, help_text="Where the price comes from.")

    def __init__(self, request: HttpRequest, **kwargs: Any) -> None:
        super().__init__(request, **kwargs)
        for name in PRICE_FIELDS.values():
            self.fields[f"tier_{name}"] = _price(str(self.fields[name].label))

    def price_fields(self, prefix: str = "") -> list[forms.BoundField]:
        return [self[prefix + name] for name in PRICE_FIELDS.values()]

    def tier_fields(self) -> list[forms.BoundField]:
        return self.price_fields("tier_")

    def terms(self) -> RateTerms:
        given = self.cleaned_data

        def prices(prefix: str) -> dict[str, Any]:
            amounts: list[Decimal | None] = [given[prefix + n] for n in PRICE_FIELDS.values()]
            named = zip(RateTerms.__struct_encode_fields__, amounts, strict=False)
            return {name: f"{abs(amount):f}" for name, amount in named if amount is not None}

        tier = prices("tier_")
        if (tier or given["tier_above"] is not None) and (
            given["tier_above"] is None or "perMillion" not in tier
        ):
            raise Invalid("A tier needs both its number of tokens and its input price.")
        fields = prices("") | {
            "model": given["model"],
            "provider": given["provider"] or None,
            "currency": given["currency"],
            "effectiveAt": given["effective_at"] and given["effective_at"].isoformat(),
            "note": given["note"],
            "tier": tier | {"above": given["tier_above"]} if tier else None,
        }
        return wire.convert(fields, RateTerms)


def _initial(rate: Rate | None) -> dict[str, Any]:
    if rate is None:
        return {"currency": "USD"}
    shown = revisions.present(rate)
    initial = msgspec.structs.asdict(shown) | {"effective_at": None, "note": ""}
    tier = msgspec.structs.asdict(shown.tier) if shown.tier else {}
    return initial | {f"tier_{name}": value for name, value in tier.items()}


class _Named(msgspec.Struct):
    model: wire.ModelName | None = None
    provider: str = ""


@guild_page("rates")
def edit_rate(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, named = principal.guild.id, wire.convert(request.GET.dict(), _Named)
    prices, key = PriceSource.of(guild_id), (named.model, named.provider)
    own = sorted(prices.own.series.get(key, ()), key=lambda rate: -rate.revision)
    history = own or sorted(prices.house.series.get(key, ()), key=lambda rate: -rate.revision)
    initial = _initial(_series(prices, history[0]).in_force or history[0] if history else None)
    initial |= {"model": named.model, "provider": named.provider, "revision": len(own)}
    form, other_change = RateForm(request, initial=initial), None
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
        other_change=other_change,
    )
