"""Finds the list price of a model at a provider. Nothing is read until it is asked for."""

from datetime import datetime
from functools import cached_property

from guilds.models import Provider
from guilds.presets import PRESETS
from pricing.models import LIST, Listing, Rate
from pricing.rates.book import RateBook
from pricing.rates.matching import Matcher
from pricing.rates.timeline import Timeline

MAX_REMEMBERED_NAMES = 1000  # Callers choose them, so there can be any number.


class ListPrices:
    def __init__(self) -> None:
        self.book = RateBook(LIST)
        self._listings: dict[str, Listing | None] = {}
        self._matchers: dict[str, Matcher] = {}
        self._names: dict[tuple[str, str], str | None] = {}

    @cached_property
    def providers(self) -> dict[str, Provider]:
        return {provider.name: provider for provider in Provider.objects.all()}

    def meaning_of(self, alias: str, provider_name: str) -> str | None:
        provider = self.providers.get(provider_name)
        return provider.aliases.get(alias) if provider else None

    def listing_of(self, provider_name: str) -> Listing | None:
        provider = self.providers.get(provider_name)
        if not (provider and provider.list_prices):
            return None
        vendor = PRESETS[provider.preset].vendor
        if vendor not in self._listings:
            self._listings[vendor] = Listing.objects.filter(vendor=vendor).first()
        return self._listings[vendor]

    def timeline(self, model: str, provider: str) -> Timeline:
        key = self._key(model, provider)
        return self.book.timeline(*key) if key else Timeline()

    def in_force(
        self, model: str, provider: str, at: datetime, saved_by: datetime | None = None
    ) -> Rate | None:
        key = self._key(model, provider)
        return self.book.in_force(*key, at, saved_by) if key else None

    def _key(self, model: str, provider: str) -> tuple[str, str] | None:
        """The catalogue's names for the model and its vendor."""
        if not (model and (listing := self.listing_of(provider))):
            return None
        names, model = self._names, self.meaning_of(model, provider) or model
        if (key := (model, listing.vendor)) not in names:
            if len(names) > MAX_REMEMBERED_NAMES:
                names = self._names = {}
            if listing.vendor not in self._matchers:
                self._matchers[listing.vendor] = Matcher(listing.clauses, run_patterns=True)
            position = self._matchers[listing.vendor].first_match(model)
            names[key] = None if position is None else listing.model_ids[position]
        return (name, listing.vendor) if (name := names[key]) else None
