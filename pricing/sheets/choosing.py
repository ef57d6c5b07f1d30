"""Which of a public sheet's offers a model's name means."""

import re
from collections import defaultdict
from itertools import groupby

from costledger.errors import Invalid
from guilds.models import Provider
from guilds.presets import preset_of
from pricing.rates.in_use import models_in_use
from pricing.rates.matching import Matcher, alternatives
from pricing.sheets.offers import Offer, Sheet

_DATE = re.compile(r"-20\d\d(-?\d\d){2}$")


def _plain(vendor: str) -> str:
    """Sheets write one vendor as `x-ai` or `xai`, and another as `together` or `together_ai`."""
    return re.sub("[^a-z0-9]", "", vendor.lower()).removesuffix("ai")


def _vendor_behind(provider: Provider, sheet: Sheet) -> str | None:
    """Whose prices apply at a provider, if its preset, host or name says."""
    if preset := preset_of(provider.preset, provider.base_url):
        return preset.vendor or preset.name
    is_listed = any(_plain(offer.vendor) == _plain(provider.name) for offer in sheet.offers)
    return provider.name if is_listed else None


def vendors_in_use(guild_id: str, sheet: Sheet) -> dict[str, dict[str, str | None]]:
    """For each model that the guild calls, the vendor behind each provider that it calls it at."""
    vendors = {each.name: _vendor_behind(each, sheet) for each in Provider.objects.all()}
    used: dict[str, dict[str, str | None]] = defaultdict(dict)
    for model, provider in models_in_use(guild_id):
        used[model][provider] = vendors.get(provider)
    return used


def find_offer(sheet: Sheet, model: str, vendor: str | None = None) -> Offer:
    """With no vendor, the maker's own, or else the only price that there is."""
    found = [
        offer
        for name, offers in groupby(sheet.offers, lambda offer: offer.vendor)
        if vendor is None or _plain(name) == _plain(vendor)
        for offer in _meant_by(model, list(offers))
    ]
    if not found:
        raise Invalid(f"The sheet does not list {model}{f' at {vendor}' if vendor else ''}.")
    best = [offer for offer in found if offer.is_makers_price_of(model)] or found
    if len({offer.terms and offer.terms.tariff() for offer in best}) > 1:
        vendors = ", ".join(sorted({offer.vendor for offer in best}))
        raise Invalid(f"The sheet has several prices for {model}. Choose with --from: {vendors}.")
    if best[0].terms is None:
        raise Invalid(f"{model} cannot be imported: {best[0].left_out[0]}.")
    return best[0]


def _meant_by(model: str, of_one_vendor: list[Offer]) -> list[Offer]:
    if named := [offer for offer in of_one_vendor if model in (offer.model, offer.listed_as)]:
        return named
    clauses = [offer.match or {"or": []} for offer in of_one_vendor]
    position = Matcher(clauses, run_patterns=False).first_match(model)
    if position is not None:
        return [of_one_vendor[position]]
    # A sheet's patterns are not run. What they add to a model's own name is a date.
    undated = _DATE.sub("", model)
    return [
        offer
        for offer, clause in zip(of_one_vendor, clauses, strict=True)
        if offer.model == undated and any("regex" in each for each in alternatives(clause))
    ]
