"""What the pages about one rate share: which rate it is, and the words for a change to it."""

from typing import Annotated, Any, NamedTuple

import msgspec
from django.template.defaultfilters import pluralize
from django.utils.http import urlencode

from costledger import clock, wire
from pricing.figures import moment
from pricing.models import Rate, Withdrawal
from pricing.pages.shown import ShownRate
from pricing.rates.changes import Change
from pricing.rates.names import Names
from pricing.rates.outlook import Outlook
from pricing.rates.source import PriceSource
from pricing.rates.timeline import Status, Timeline


class Named(msgspec.Struct):
    """A page's query."""

    model: wire.ModelName | None = None
    provider: Annotated[str, wire.printable(64, min_length=0)] = ""
    revision: wire.Count | None = None

    def query(self) -> str:
        return urlencode({"model": self.model or "", "provider": self.provider})


class Entry(NamedTuple):
    shown: ShownRate
    status: Status
    withdrawal: Withdrawal | None


def entries(timeline: Timeline) -> list[Entry]:
    statuses = timeline.statuses(clock.now())
    return [
        Entry(ShownRate(rate), statuses[rate.revision], timeline.withdrawals.get(rate.revision))
        for rate in timeline.revisions
    ]


def effect_of(change: Change, prices: PriceSource, names: Names) -> dict[str, Any]:
    """The context of `pricing/effect.html`."""
    outlook = Outlook(prices, names, change.model, change.provider)
    return {
        "changes": bool(change),
        "periods": outlook.periods(change),
        "withdrawn": [each.rate for each in change.withdrawals if not each.retires],
        "apart": outlook.apart,
    }


def last_record(timeline: Timeline) -> Rate | Withdrawal:
    records: list[Rate | Withdrawal] = [
        max(timeline.revisions, key=lambda rate: rate.revision),
        *timeline.withdrawals.values(),
    ]
    return max(records, key=lambda record: record.created_at)


def news_of(change: Change) -> str:
    """Says no more than "Saved" only of prices that are in force from now on."""
    if not change:
        return f"{change} already has these prices, so nothing changed."
    now, after = clock.now(), change.after
    news = [f"Saved {rate}." for rate in change.added]
    for rate in change.added:
        if rate.effective_at > now:
            news.append(f"It is scheduled for {moment(rate.effective_at)} UTC.")
        elif (in_force := after.at(now)) and in_force is not rate:
            news.append(f"It prices only the past: revision {in_force.revision} stays in force.")
        elif scheduled := after.scheduled(now):
            news.append(f"It is in force until {moment(scheduled[0].effective_at)} UTC.")
    if numbers := sorted(each.rate.revision for each in change.withdrawals):
        news.append(
            f"Withdrew revision{pluralize(numbers)} {', '.join(map(str, numbers))} of {change}."
        )
    return " ".join(news)
