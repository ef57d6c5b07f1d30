"""LiteLLM's `model_prices_and_context_window.json`: USD for each token."""

import re
from collections import defaultdict
from typing import Any

from pricing.sheets.offers import Offer

SOURCE = "Imported from LiteLLM's price sheet"

_KINDS = {
    "input_cost_per_token": "input",
    "output_cost_per_token": "output",
    "cache_read_input_token_cost": "cache_read",
    "cache_creation_input_token_cost": "cache_write",
    "cache_creation_input_token_cost_above_1hr": "long_cache_write",
}
_TIERED = re.compile(r"(.+)_above_(\d{1,6})k_tokens")
_ABOUT_MONEY = re.compile("cost|pric|multiplier")


def read(sheet: dict[str, Any]) -> list[Offer]:
    return [
        _offer(name, entry)
        for name, entry in sheet.items()
        if name not in ("sample_spec", "fallback_generalizations")
        and type(entry) is dict
        and "alias_of" not in entry
    ]


def _offer(name: str, entry: dict[str, Any]) -> Offer:
    vendor = str(entry.get("litellm_provider", ""))
    offer = Offer(name.removeprefix(f"{vendor}/"), vendor, listed_as=name)
    base: dict[str, Any] = {}
    tiers: dict[int, dict[str, Any]] = defaultdict(dict)

    def take(fields: dict[str, Any], into: dict[str, Any]) -> None:
        for field, price in fields.items():
            tiered = _TIERED.fullmatch(field)
            if field in _KINDS:
                into[_KINDS[field]] = price
            elif tiered and tiered[1] in _KINDS:
                tiers[int(tiered[2]) * 1000][_KINDS[tiered[1]]] = price
            elif field == "tiered_pricing" and all("range" in step for step in price):
                for step in price:
                    start = int(step["range"][0])
                    take(step, tiers[start] if start else base)
            elif _ABOUT_MONEY.search(field) and price and field not in offer.left_out:
                offer.left_out.append(field)

    take(entry, base)
    offer.set_prices(SOURCE, base, tiers, tokens_priced=1)
    return offer
