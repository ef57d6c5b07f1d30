"""The clouds resell other makers' models, and the catalogue says only part of what they charge."""

from collections.abc import Collection, Iterator
from typing import Any

Fields = dict[str, Any]

VERTEX = "vertex"
# From this day the Gemini API serves, and bills, these as newer models. Vertex does not.
_REROUTED, _REROUTED_ON = ("gemini-2.5-pro", "gemini-2.5-flash"), "2026-12-01"


def offered_by(
    vendors: list[Fields], wanted: Collection[str]
) -> Iterator[tuple[str, Fields, Fields]]:
    """Each wanted seller's models, with their vendors: its own first, then those it falls back on."""
    by_id = {vendor["id"]: vendor for vendor in vendors}
    if "google" in by_id:
        by_id[VERTEX] = _vertex(by_id["google"])
    for seller in sorted(by_id.keys() & set(wanted)):
        fallbacks = by_id[seller].get("fallback_model_providers") or ()
        for vendor in (by_id[name] for name in (seller, *fallbacks) if name in by_id):
            for model in vendor["models"]:
                yield seller, vendor | {"id": VERTEX} if seller == VERTEX else vendor, model


def _vertex(google: Fields) -> Fields:
    models = [_not_rerouted(each) if each["id"] in _REROUTED else each for each in google["models"]]
    return google | {"id": VERTEX, "models": models}


def _not_rerouted(model: Fields) -> Fields:
    def is_earlier(option: Fields) -> bool:
        return ((option.get("constraint") or {}).get("start_date") or "") < _REROUTED_ON

    dated = (key for key in ("prices", "price_variants") if type(model.get(key)) is list)
    return model | {key: list(filter(is_earlier, model[key])) for key in dated}
