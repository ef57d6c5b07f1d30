"""Which revision prices an attempt."""

from collections.abc import Iterable, Iterator
from copy import copy
from datetime import datetime

from guilds.models import HOUSE
from pricing.models import Discount, Rate
from pricing.rates.book import RateBook
from pricing.rates.list_prices import ListPrices
from pricing.rates.timeline import Timeline


class PriceSource:
    """A guild's rates, over the house rates that it inherits, over list prices."""

    def __init__(
        self, own: RateBook, house: RateBook, lists: ListPrices, discounts: Iterable[Discount]
    ) -> None:
        self.own, self.house, self.lists = own, house, lists
        self._discounts = {(each.guild_id, each.provider): each.basis_points for each in discounts}

    @classmethod
    def of(cls, guild_id: str) -> "PriceSource":
        own = RateBook.of(guild_id)
        discounts = Discount.across_guilds.filter(guild_id__in=[guild_id, HOUSE])
        return cls(own, own if guild_id == HOUSE else RateBook.of(HOUSE), ListPrices(), discounts)

    def with_own(self, own: RateBook) -> "PriceSource":
        source = copy(self)
        source.own, source.house = own, own if own.guild_id == HOUSE else self.house
        return source

    def timelines_for(self, model: str, provider: str) -> Iterator[Timeline]:
        """All that `rate_for` could take a revision from."""
        for name in self._names_of(model, provider):
            for book in (self.own, self.house):
                yield from (book.timeline(name, provider), book.timeline(name, ""))
        yield self.lists.timeline(model, provider)

    def discount_at(self, provider: str, *, operator_paid: bool = False) -> int:
        return self._discounts.get((HOUSE if operator_paid else self.own.guild_id, provider), 0)

    def _names_of(self, model: str, provider: str) -> Iterator[str]:
        yield model
        if meant := self.lists.meaning_of(model, provider):
            yield meant

    def rate_for(
        self,
        model: str,
        provider: str,
        at: datetime,
        *,
        operator_paid: bool = False,
        saved_by: datetime | None = None,
        discount: int | None = None,
    ) -> Rate | None:
        """Whoever pays sets the price: an operator-paid attempt takes none of the guild's terms.

        `discount` is one that an attempt already has, in place of today's.
        """
        books = (self.house,) if operator_paid else (self.own, self.house)
        for name in self._names_of(model, provider):
            for book in books:
                if typed := book.in_force(name, provider, at, saved_by):
                    return typed
        listed = self.lists.in_force(model, provider, at, saved_by)
        if discount is None:
            discount = self.discount_at(provider, operator_paid=operator_paid)
        return listed and listed.less(discount)
