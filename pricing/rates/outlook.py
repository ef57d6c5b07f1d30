"""What calls would cost with a change and without it, whichever rate they fall back on."""

from datetime import datetime
from typing import NamedTuple

from costledger import clock
from pricing.models import Rate
from pricing.rates.changes import Change
from pricing.rates.names import Names
from pricing.rates.source import PriceSource


class Period(NamedTuple):
    start: datetime
    before: Rate | None
    after: Rate | None
    is_now: bool

    @property
    def is_unchanged(self) -> bool:
        return _identity(self.before) == _identity(self.after)


def _identity(rate: Rate | None) -> tuple[object, ...] | None:
    return (rate.guild_id, rate.model, rate.provider, rate.revision) if rate else None


class Outlook:
    def __init__(self, prices: PriceSource, names: Names, model: str, provider: str) -> None:
        self._prices, self._model, self._provider = prices, model, provider
        now, own = clock.now(), prices.own.timelines(model)
        # Calls at these do not take a rate for any provider: they have one of their own.
        self.apart = [] if provider else sorted(p for p in own if p and own[p].at(now))
        called_at = [each for each in names.providers_of(model) if each not in self.apart]
        self._providers = [provider] if provider else ["", *called_at]

    def rate_at(self, moment: datetime, prices: PriceSource | None = None) -> Rate | None:
        """A rate for any provider falls back on the list price of one that the model is called at."""
        source = prices or self._prices
        rates = (source.rate_for(self._model, provider, moment) for provider in self._providers)
        return next(filter(None, rates), None)

    def periods(self, change: Change) -> list[Period]:
        """From now on, or from where the change is backdated to."""
        own = self._prices.own.supposing(self._model, self._provider, change.after)
        changed, now = self._prices.with_own(own), clock.now()
        first = min([now, *(rate.effective_at for rate in change.added)])
        starts = {first, now}
        for provider in self._providers:
            for timeline in changed.timelines_for(self._model, provider):
                starts.update(rate.effective_at for rate in timeline.revisions)
                starts.update(
                    end.created_at for end in timeline.withdrawals.values() if end.retires
                )
        periods: list[Period] = []
        for start in sorted(each for each in starts if each >= first):
            rates = self.rate_at(start), self.rate_at(start, changed)
            if not periods or [*map(_identity, rates)] != [*map(_identity, periods[-1][1:3])]:
                periods.append(Period(start, *rates, is_now=False))
            if start == now:
                periods[-1] = periods[-1]._replace(is_now=True)
        return periods
