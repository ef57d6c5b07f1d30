"""The clouds resell other makers' models, and the catalogue says only part of what they charge."""

from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

Fields = dict[str, Any]

VERTEX = "vertex"
# From this day the Gemini API serves, and bills, these as newer models. Vertex does not.
_REROUTED, _REROUTED_ON = ("gemini-2.5-pro", "gemini-2.5-flash"), "2026-12-01"
_GOV_CLOUD_FACTOR = Decimal("1.2")
_PRICE_KEYS = ("prices", "price_variants")


def offered_by(
    vendors: list[Fields], wanted: Collection[str]
) -> Iterator[tuple[str, Fields, Fields]]:
    """Each wanted seller's models, with their vendors: its own first, then those it falls back on."""
    by_id = {vendor["id"]: vendor for vendor in vendors}
    if "google" in by_id:
        by_id[VERTEX] = _vertex(by_id["google"])
    if "aws" in by_id:
        by_id["aws"] = _with_gov_cloud(by_id["aws"])
    for seller in sorted(by_id.keys() & set(wanted)):
        fallbacks = by_id[seller].get("fallback_model_providers") or ()
        for vendor in (by_id[name] for name in (seller, *fallbacks) if name in by_id):
            for model in vendor["models"]:
                yield seller, vendor | {"id": VERTEX} if seller == VERTEX else vendor, model


def _with_gov_cloud(aws: Fields) -> Fields:
    """The catalogue takes GovCloud for any other region. Its models go first, and so match first."""
    by_id = {model["id"]: model for model in aws["models"]}
    in_gov_cloud = []
    for name, regional in by_id.items():
        if name.startswith("regional.anthropic.") and "us-gov." in str(regional["match"]):
            listed = by_id.get(name.replace("regional.", "global."), regional)
            dearer = {key: _times(listed.get(key), _GOV_CLOUD_FACTOR) for key in _PRICE_KEYS}
            clause = {"and": [{"contains": "us-gov."}, regional["match"]]}
            in_gov_cloud.append(
                dearer | {"id": name.replace("regional.", "us-gov."), "match": clause}
            )
    return aws | {"models": in_gov_cloud + aws["models"]}


def _times(prices: Any, factor: Decimal) -> Any:
    if type(prices) is list:
        return [_times(each, factor) for each in prices]
    if type(prices) is dict:  # A tier's `start` is a size.
        return {
            key: each if key == "start" else _times(each, factor) for key, each in prices.items()
        }
    return prices * factor if type(prices) in (int, Decimal) else prices


def _vertex(google: Fields) -> Fields:
    models = [_not_rerouted(each) if each["id"] in _REROUTED else each for each in google["models"]]
    return google | {"id": VERTEX, "models": models}


def _not_rerouted(model: Fields) -> Fields:
    def is_earlier(option: Fields) -> bool:
        return ((option.get("constraint") or {}).get("start_date") or "") < _REROUTED_ON

    dated = (key for key in _PRICE_KEYS if type(model.get(key)) is list)
    return model | {key: list(filter(is_earlier, model[key])) for key in dated}
