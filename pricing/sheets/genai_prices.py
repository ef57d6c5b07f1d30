"""genai-prices' `data.json`: USD for each million tokens."""

from collections import defaultdict
from typing import Any

from costledger import clock
from pricing.money import MILLION
from pricing.sheets.offers import Offer

SOURCE = "Imported from genai-prices"

_KINDS = {
    "input_mtok": "input",
    "output_mtok": "output",
    "cache_read_mtok": "cache_read",
    "cache_write_mtok": "cache_write",
    "cache_write_1h_mtok": "long_cache_write",
}


def read(vendors: list[Any]) -> list[Offer]:
    return [_offer(vendor, model) for vendor in vendors for model in vendor["models"]]


def _offer(vendor: dict[str, Any], model: dict[str, Any]) -> Offer:
    name = str(model["id"])
    offer = Offer(name, str(vendor["id"]), first_party=_matches(vendor.get("model_match"), name))
    base: dict[str, Any] = {}
    tiers: dict[int, dict[str, Any]] = defaultdict(dict)
    for field, price in _current(model["prices"], offer).items():
        if field not in _KINDS:
            offer.left_out.append(field)
        elif type(price) is dict:
            base[_KINDS[field]] = price["base"]
            for tier in price["tiers"]:
                tiers[int(tier["start"])][_KINDS[field]] = tier["price"]
        else:
            base[_KINDS[field]] = price
    offer.set_prices(f"{SOURCE} ({offer.vendor[:60]})", base, tiers, tokens_priced=MILLION)
    return offer


def _current(prices: Any, offer: Offer) -> dict[str, Any]:
    """Of a list of prices, the last that applies today at every hour."""
    if type(prices) is dict:
        return prices
    current = {}
    for option in prices:
        constraint = option.get("constraint") or {}
        if "start_time" in constraint:
            hours = f"{constraint['start_time']} to {constraint['end_time']}"
            offer.left_out.append(f"other prices from {hours} each day")
        elif constraint.get("start_date", "") > clock.today().isoformat():
            offer.left_out.append(f"new prices from {constraint['start_date']}")
        else:
            current = option["prices"]
    return current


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
