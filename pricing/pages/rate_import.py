"""Import of rates: upload, preview and choose, confirm."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import msgspec
from django import forms
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from costledger.errors import Invalid, Refusal
from costledger.http.demands import heavy, takes_files
from costledger.spreadsheets.reader import read_limited
from guilds.access import Permission, Principal
from guilds.pages.forms import Form
from guilds.pages.views import done, guild_page, show
from pricing.rates.book import RateBook
from pricing.sheets import choosing, importing
from pricing.sheets.offers import Offer, Sheet
from pricing.units import UNITS

PREVIEW_LIFETIME_SECONDS = 3600
MAX_TICKED = 200


class UploadForm(Form):
    action = "upload"
    file = forms.FileField(label="Price sheet", help_text="CSV or JSON, up to 10 MiB.")


def _cache_key(guild_id: str, token: str) -> str:
    return f"rate-import:{guild_id}:{token.encode().hex()[:64]}"


@heavy("POST")
@takes_files(importing.MAX_SHEET_BYTES)
@guild_page("rates", Permission.MANAGE)
def import_rates(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, form = principal.guild.id, UploadForm(request)
    if "sheet" in request.POST:
        return _confirm(request, principal, request.POST["sheet"])
    if form.is_valid():
        with form.showing_refusals():
            file = form.cleaned_data["file"]
            sheet = importing.read_sheet(read_limited(file, importing.MAX_SHEET_BYTES), file.name)
            chosen, token = _choose_for(guild_id, sheet), secrets.token_urlsafe(16)
            cache.set(
                _cache_key(guild_id, token), msgspec.json.encode(sheet), PREVIEW_LIFETIME_SECONDS
            )
            return _preview(request, guild_id, sheet, token, chosen)
    return show(request, "pricing/import", form=form, units=UNITS.values())


def _choose_for(guild_id: str, sheet: Sheet) -> set[int]:
    if not sheet.is_public:
        return set(range(len(sheet.offers)))
    ticked: dict[tuple[str, str | None], Offer] = {}
    for model, vendors in islice(choosing.vendors_in_use(guild_id, sheet).items(), MAX_TICKED):
        for provider, vendor in vendors.items():
            with suppress(Invalid):
                offer = choosing.find_offer(sheet, model, vendor)
                if offer.is_makers_price_of(model):
                    ticked[model, None] = offer
                elif vendor:  # A reseller's price is for calls through that reseller alone.
                    ticked[model, provider] = offer
    replaced = {id(offer) for (model, _), offer in ticked.items() if offer.model == model}
    others = [offer for offer in sheet.offers if id(offer) not in replaced]
    sheet.offers = [offer.named(*key) for key, offer in ticked.items()] + others
    return set(range(len(ticked)))


@dataclass
class _Row:
    position: int
    offer: Offer
    chosen: bool
    unchanged: bool

    def prices(self) -> list[str]:
        now = self.offer.terms.summary().split("; ") if self.offer.terms else []
        return [*now, *(f"new prices from {terms.effective_at}" for terms in self.offer.later)]


def _preview(
    request: HttpRequest, guild_id: str, sheet: Sheet, token: str, chosen: set[int], error: str = ""
) -> HttpResponse:
    book = RateBook.of(guild_id)
    book.preload(offer.model for offer in sheet.offers)
    rows = [
        _Row(
            position,
            offer,
            position in chosen,
            offer.terms is not None and importing.is_in_effect(book, offer.terms),
        )
        for position, offer in enumerate(sheet.offers)
    ]
    rows.sort(key=lambda row: (not row.chosen, row.offer.terms is None))
    return show(request, "pricing/preview", rows=rows, sheet=sheet, token=token, error=error)


def _confirm(request: HttpRequest, principal: Principal, token: str) -> HttpResponse:
    guild_id = principal.guild.id
    saved = cache.get(_cache_key(guild_id, token))
    if saved is None:
        raise Invalid("This preview is over an hour old. Upload the file again.")
    sheet = msgspec.json.decode(saved, type=Sheet)
    # The page's script sends them all in one field, because Django takes a thousand at most.
    ticked = set(",".join(request.POST.getlist("offer")).split(","))
    chosen = [position for position in range(len(sheet.offers)) if str(position) in ticked]
    try:
        if not chosen:
            raise Invalid("Choose at least one model.")
        added = importing.import_offers(
            guild_id, [sheet.offers[p] for p in chosen], principal.actor
        )
    except Refusal as refusal:
        error = f"Nothing was imported. {refusal.detail}"
        return _preview(request, guild_id, sheet, token, set(chosen), error)
    news = f"Imported: {sum(added):,} added, {len(added) - sum(added):,} unchanged."
    return done(request, news, reverse("rates", args=[guild_id]))
