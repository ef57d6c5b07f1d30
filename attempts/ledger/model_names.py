"""Under which names to look for the rate of a model that a reply names."""

import re
from collections.abc import Sequence
from functools import lru_cache

# What a provider adds to a name, or a router takes off it, without changing the model.
_DATE = re.compile(r"[-@](?:\d{8}|\d{4}-\d\d-\d\d|latest)$")
_VARIANT = re.compile(r":(?:free|nitro|floor|online|exacto|extended|thinking|batch)$")


def rate_names(served: str, requested: str, fallbacks: Sequence[str]) -> list[str]:
    """The best first. `requested` is among them only if it is the model that served."""
    names = [served]
    if asked := _asked_as(served, (requested, *fallbacks)):
        # A variant has prices of its own, though the reply leaves it off the name.
        names.insert(0 if _is_variant(asked, served) else 1, asked)
    # Snapshots differ in price, so a bare name cannot say what another of the same model costs.
    if _stem(served) != _stem(requested):
        names.append(_DATE.sub("", served))
    return names


def _asked_as(served: str, allowed: Sequence[str]) -> str | None:
    """Which of the request's names fits most closely."""
    if served in allowed:
        return served
    for name in allowed:
        if _is_variant(name, served):
            return name
    if (stem := _stem(served)) in allowed:
        return stem
    return next((name for name in allowed if _stem(name) == stem), None)


def _is_variant(name: str, model: str) -> bool:
    return name.startswith(f"{model}:")


@lru_cache(maxsize=4096)
def _stem(model: str) -> str:
    return _DATE.sub("", _VARIANT.sub("", model))
