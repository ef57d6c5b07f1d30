"""Each offer of a sheet, beside the price that it would take the place of."""

from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from costledger import clock
from pricing.figures import moment
from pricing.models import Rate
from pricing.rates.source import PriceSource
from pricing.sheets.applying import Outcome, Plan
from pricing.sheets.offers import Offer, Sheet


@dataclass
class PreviewRow:
    position: int
    outcome: Outcome
    chosen: bool
    changed_meanwhile: bool
    old: Rate | None

    @property
    def offer(self) -> Offer:
        return self.outcome.offer

    def prices(self) -> list[str]:
        lines = []
        if terms := self.offer.terms:
            lines = replace(terms, effective_at=None).summary().split("; ")
            if terms.effective_at:
                lines.append(f"from {moment(terms.start())}")
        return [*lines, *(f"new prices from {moment(each.start())}" for each in self.offer.later)]


def preview_rows(
    guild_id: str, sheet: Sheet, chosen: Collection[int], changed: Collection[int]
) -> list[PreviewRow]:
    prices = PriceSource.of(guild_id)
    prices.house.preload(offer.model for offer in sheet.offers)
    plan = Plan(prices.own, sheet, "", "keep")
    # A public sheet has many vendors' prices for one model, and only one of them will be chosen.
    groups = [[offer] for offer in sheet.offers] if sheet.is_public else [sheet.offers]
    outcomes = (outcome for offers in groups for outcome in plan.take(offers))
    return [
        PreviewRow(at, outcome, at in chosen, at in changed, _old_price(prices, outcome.offer))
        for at, outcome in enumerate(outcomes)
    ]


def _old_price(prices: PriceSource, offer: Offer) -> Rate | None:
    """Today's, unless the offer is for later."""
    if (terms := offer.terms) is None:
        return None
    return prices.rate_for(terms.model, terms.provider or "", max(terms.start(), clock.now()))
