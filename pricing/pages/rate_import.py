"""Import of rates: upload, preview and choose, confirm."""

import secrets
from collections.abc import Collection
from contextlib import suppress
from itertools import islice

import msgspec
from django import forms
from django.contrib import messages
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse

from costledger.errors import Invalid, Refusal
from costledger.http.demands import heavy, takes_files
from costledger.spreadsheets.reader import read_limited
from guilds.access import Permission, Principal
from guilds.pages.tables import TableForm
from guilds.pages.views import done, guild_page, show
from pricing.pages.import_rows import preview_rows
from pricing.rates.revisions import Others
from pricing.sheets import applying, choosing, importing
from pricing.sheets.offers import Offer, Sheet
from pricing.units import UNITS

PREVIEW_LIFETIME_SECONDS = 3600
MAX_TICKED = 200


class UploadForm(TableForm):
    action = "upload"
    file = forms.FileField(label="Price sheet", help_text="CSV, .xlsx or JSON, up to 10 MiB.")


class _Shown(msgspec.Struct):
    """A preview, with the version of each offer's rate that it showed."""

    sheet: Sheet
    versions: list[int]


def _cache_key(guild_id: str, token: str) -> str:
    return f"rate-import:{guild_id}:{token.encode().hex()[:64]}"


@heavy("POST")
@takes_files(importing.MAX_SHEET_BYTES)
@guild_page("rates", Permission.MANAGE)
def import_rates(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, form = principal.guild.id, UploadForm(request)
    if request.method == "POST" and not form.is_bound:
        return _confirm(request, principal, request.POST.get("sheet", ""))
    if form.is_valid():
        with form.showing_refusals():
            file = form.cleaned_data["file"]
            sheet = importing.read_sheet(read_limited(file, importing.MAX_SHEET_BYTES), file.name)
            applying.match_names(guild_id, sheet)
            return _preview(request, principal, sheet, _choose_for(guild_id, sheet))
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


def _preview(
    request: HttpRequest,
    principal: Principal,
    sheet: Sheet,
    chosen: set[int],
    error: str = "",
    changed: Collection[int] = (),
) -> HttpResponse:
    guild_id, token = principal.guild.id, secrets.token_urlsafe(16)
    rows = preview_rows(guild_id, sheet, chosen, changed)
    shown = _Shown(sheet, [row.outcome.version for row in rows])
    cache.set(_cache_key(guild_id, token), msgspec.json.encode(shown), PREVIEW_LIFETIME_SECONDS)
    rows.sort(key=lambda row: (not row.changed_meanwhile, not row.chosen, not row.offer.terms))
    hidden = [row.outcome for row in rows if row.outcome.hidden_by]
    usual = "replace" if any(outcome.adds for outcome in hidden) else "keep"
    return show(
        request,
        "pricing/preview",
        rows=rows,
        sheet=sheet,
        token=token,
        error=error,
        later=hidden and request.POST.get("later", usual),
    )


def _confirm(request: HttpRequest, principal: Principal, token: str) -> HttpResponse:
    guild_id = principal.guild.id
    saved = cache.get(_cache_key(guild_id, token))
    if saved is None:
        messages.error(request, "Nothing was imported: the preview was over an hour old.")
        return HttpResponseRedirect(request.path)
    shown = msgspec.json.decode(saved, type=_Shown)
    sheet = shown.sheet
    # The page's script sends them all in one field, because Django limits their number.
    ticked = set(",".join(request.POST.getlist("offer")).split(","))
    chosen = [position for position in range(len(sheet.offers)) if str(position) in ticked]
    later: Others = "replace" if request.POST.get("later") == "replace" else "keep"
    try:
        if not chosen:
            raise Invalid("Choose at least one model.")
        offers, seen = [sheet.offers[p] for p in chosen], [shown.versions[p] for p in chosen]
        outcomes = applying.import_offers(
            guild_id, sheet, offers, principal.actor, later=later, seen=seen
        )
    except applying.ChangedSincePreview as conflict:
        changed = {chosen[index] for index in conflict.positions}
        error = f"Nothing was imported. {conflict.detail} Choose it again to replace their prices."
        return _preview(request, principal, sheet, set(chosen) - changed, error, changed)
    except Refusal as refusal:
        error = f"Nothing was imported. {refusal.detail}"
        return _preview(request, principal, sheet, set(chosen), error)
    return done(request, _news(outcomes, later), reverse("rates", args=[guild_id]))


def _news(outcomes: list[applying.Outcome], later: Others) -> str:
    added = sum(each.adds for each in outcomes)
    hiding = [each.hidden_by for each in outcomes if each.hidden_by]
    counts = {
        "Scheduled changes cancelled": sum(len(each.called_off) for each in outcomes),
        "Later revisions withdrawn": sum(map(len, hiding)) if later == "replace" else 0,
        "Not in force, because a later revision is": len(hiding) if later == "keep" else 0,
    }
    more = "".join(f" {what}: {count:,}." for what, count in counts.items() if count)
    return f"Imported: {added:,} added, {len(outcomes) - added:,} unchanged.{more}"
