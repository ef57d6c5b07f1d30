"""What prices each model that a guild has been calling."""

from typing import NamedTuple

from costledger import clock
from guilds.models import HOUSE
from pricing.models import Listing, Rate
from pricing.rates.in_use import models_in_use, priced_by_provider
from pricing.rates.source import PriceSource

MAX_LISTED_MODELS = 200


class ListPriced(NamedTuple):
    model: str
    provider: str
    rate: Rate  # With the payer's discount.
    listing: Listing


class Used(NamedTuple):
    unpriced: list[str]
    list_priced: list[ListPriced]
    stated: list[tuple[str, str]]  # Models, and the providers that state their costs.


def without_typed_rates(guild_id: str, prices: PriceSource) -> Used:
    in_use, now = sorted(models_in_use(guild_id)), clock.now()
    prices.house.preload(model for model, _ in in_use)
    unpriced, list_priced = list[tuple[str, str]](), list[ListPriced]()
    for model, provider in in_use:
        rate = prices.rate_for(model, provider, now, operator_paid=guild_id == HOUSE)
        if rate is None:
            unpriced.append((model, provider))
        elif rate.is_list and (listing := prices.lists.listing_of(provider)):
            list_priced.append(ListPriced(model, provider, rate, listing))
        if len(unpriced) + len(list_priced) >= MAX_LISTED_MODELS:
            break
    stated = priced_by_provider(guild_id, {model for model, _ in unpriced}) & set(unpriced)
    in_need = dict.fromkeys(
        model for model, provider in unpriced if (model, provider) not in stated
    )
    return Used(list(in_need), list_priced, sorted(stated))
