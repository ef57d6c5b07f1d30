"""genai-prices' `data.json`, in USD."""

import re
from collections.abc import Iterator
from typing import Any

from costledger import clock
from pricing.money import MILLION
from pricing.sheets.offers import Listed, Offer
from pricing.units import SYNONYMS, UNITS

SOURCE = "Imported from genai-prices"

# A price's key is its unit's name with one of these endings, which also says how many it is for.
_ENDINGS = {
    "_mtok": ("_tokens", MILLION),
    "_mchars": ("_characters", MILLION),
    "_hours": ("_seconds", 3600),
    "_gpixels": ("_pixels", 10**9),
    "_kpages": ("_pages", 1000),
    "_kcount": ("", 1000),
}


def read(vendors: list[Any]) -> list[Offer]:
    return [_offer(vendor, model) for vendor in vendors for model in vendor["models"]]


def _offer(vendor: dict[str, Any], model: dict[str, Any]) -> Offer:
    name = str(model["id"])
    offer = Offer(name, str(vendor["id"]), first_party=_matches(vendor.get("model_match"), name))
    prices = [
        listed
        for fields, hours in _in_force(model["prices"], offer)
        for listed in _prices(fields, hours, offer)
    ]
    offer.set_prices(f"{SOURCE} ({offer.vendor[:60]})", prices)
    if model.get("price_variants"):
        offer.leave_out("the prices of other service tiers")
    return offer


def _in_force(prices: Any, offer: Offer) -> list[tuple[dict[str, Any], str | None]]:
    """Today's prices with their hours. A later entry with no hours replaces all before it."""
    if type(prices) is dict:
        return [(prices, None)]
    current: list[tuple[dict[str, Any], str | None]] = []
    for option in prices:
        constraint = option.get("constraint") or {}
        if constraint.get("start_date", "") > clock.today().isoformat():
            offer.leave_out(f"new prices from {constraint['start_date']}")
        elif "start_time" in constraint:
            hours = "-".join(_utc_minute(constraint[end]) for end in ("start_time", "end_time"))
            current.append((option["prices"], hours))
        else:
            current = [(option["prices"], None)]
    return current


def _utc_minute(text: str) -> str:
    return f"{clock.parse_time(f'2000-01-02T{text}', 'An hour of the day'):%H:%M}"


def _prices(fields: dict[str, Any], hours: str | None, offer: Offer) -> Iterator[Listed]:
    when = {"hours": hours} if hours else None
    for key, price in fields.items():
        stem, _, ending = key.rpartition("_")
        noun, per = _ENDINGS.get(f"_{ending}", (ending, 1))
        name = re.sub("_(.)", lambda letter: letter[1].upper(), stem + noun)
        if (unit := UNITS.get(SYNONYMS.get(name, name))) is None:
            offer.leave_out(key)
        elif type(price) is dict:
            yield Listed(unit, price["base"], per, None, when)
            for tier in price["tiers"]:
                yield Listed(unit, tier["price"], per, int(tier["start"]), when)
        else:
            yield Listed(unit, price, per, None, when)


def _matches(clause: dict[str, Any] | None, name: str) -> bool:
    """Whether the vendor calls this model its own. Patterns from a file are not run."""
    if not clause:
        return False
    return (
        any(_matches(each, name) for each in clause.get("or", ()))
        or name == clause.get("equals")
        or ("starts_with" in clause and name.startswith(clause["starts_with"]))
        or ("contains" in clause and clause["contains"] in name)
    )
