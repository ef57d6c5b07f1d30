"""Which revision prices an attempt."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from guilds.models import HOUSE
from pricing.models import Rate


def _rank(rate: Rate) -> tuple[float, int]:
    return -rate.effective_at.timestamp(), -rate.revision


class RateBook:
    """All revisions of one guild's own rates, or of the house's."""

    def __init__(self, rates: Iterable[Rate]) -> None:
        self.by_id: dict[int, Rate] = {}
        # For each (model, provider): the latest effective time first, then the highest revision.
        self.series: dict[tuple[str, str], list[Rate]] = defaultdict(list)
        for rate in rates:
            self.add(rate)

    def add(self, rate: Rate) -> None:
        self.by_id[rate.pk] = rate
        insort(self.series[rate.model, rate.provider], rate, key=_rank)

    @classmethod
    def of(cls, guild_id: str) -> "RateBook":
        return cls(Rate.objects.of(guild_id))

    def in_force(self, model: str, provider: str, at: datetime) -> Rate | None:
        """A provider's rate wins over one that names none."""
        for name in (provider, "") if provider else ("",):
            for rate in self.series.get((model, name), ()):
                if rate.effective_at <= at:
                    return rate
        return None

    def latest(self) -> list[Rate]:
        """Each model's highest revision, even one not yet in force."""
        return [
            max(revisions, key=lambda rate: rate.revision)
            for _, revisions in sorted(self.series.items())
        ]


class PriceSource:
    """A guild's rates over the house rates that it inherits."""

    def __init__(self, own: RateBook, house: RateBook) -> None:
        self.own = own
        self.house = house

    @classmethod
    def of(cls, guild_id: str) -> "PriceSource":
        own = RateBook.of(guild_id)
        return cls(own, own if guild_id == HOUSE else RateBook.of(HOUSE))

    def rate_for(
        self, model: str, provider: str, at: datetime, *, operator_paid: bool = False
    ) -> Rate | None:
        """Whoever pays sets the price: an operator-paid attempt takes house rates only."""
        own = None if operator_paid else self.own.in_force(model, provider, at)
        return own or self.house.in_force(model, provider, at)

    def by_id(self, rate_id: int) -> Rate:
        return self.own.by_id.get(rate_id) or self.house.by_id[rate_id]

    def listing(self) -> list[Rate]:
        """The guild's latest revisions, then the house rates that it has not replaced."""
        inherited = [
            rate
            for rate in self.house.latest()
            if (rate.model, rate.provider) not in self.own.series
        ]
        return self.own.latest() + inherited
