"""What becomes of a valid rate form: it is saved, previewed, questioned or brought up to date."""

from typing import Any

from costledger import clock
from guilds.access import Principal
from guilds.models import HOUSE
from pricing.models import LIST, Rate
from pricing.pages import timelines
from pricing.pages.rate_form import RateForm
from pricing.pages.rate_values import fixed_values, merged, shown_values, values_of, when_and_why
from pricing.pages.shown import ShownRate
from pricing.rates.changes import Change, StaleRevision, changing
from pricing.rates.names import Names
from pricing.rates.revisions import Others, put_in_force
from pricing.rates.source import PriceSource
from pricing.rates.timeline import Timeline

_ANSWERS: dict[str, Others] = {"keep": "keep", "replace": "replace"}


class Sending:
    def __init__(
        self, principal: Principal, form: RateForm, prices: PriceSource, names: Names
    ) -> None:
        self._principal, self._form, self._prices, self._names = principal, form, prices, names
        self._given, self._terms = form.cleaned_data, form.terms()
        model, provider = self._terms.model, self._terms.provider or ""
        if not prices.own.timeline(model, provider).standing:
            provider = names.provider_meant(provider)
        self._key, self._terms.provider = (model, provider), provider or None
        self.page: dict[str, Any] = {}  # What to show, if it was not saved.

    def _change(self, others: Others, *, dry_run: bool) -> Change:
        guild_id, actor = self._principal.guild.id, self._principal.actor
        with changing(guild_id, *self._key, actor, self._given["seen"] or 0, dry_run) as change:
            put_in_force(change, self._terms, self._given["replacing"], others)
        return change

    def save(self, then: str) -> str | None:
        """Return the news, if it is saved. `then` is "preview", or the answer to a question."""
        try:
            if others := _ANSWERS.get(then):
                return timelines.news_of(self._change(others, dry_run=False))
            change = self._change("replace", dry_run=True)
            doubts = [] if change.before.standing else self._names.doubts(*self._key)
            if then != "preview" and not doubts and not _loses_prices(change):
                return timelines.news_of(self._change("replace", dry_run=False))
        except StaleRevision as stale:
            self._catch_up(stale.timeline)
            return None
        effect = timelines.effect_of(change, self._prices, self._names) | {"doubts": doubts}
        self.page = {"effect": effect, "asking": then != "preview"}
        return None

    def _catch_up(self, timeline: Timeline) -> None:
        """Fill the form anew, so that saving again undoes none of the other person's fields."""
        given, owners = self._given, (self._principal.guild.id, HOUSE, LIST)
        base = Rate.across_guilds.filter(guild_id__in=owners, pk=given["filled_from"] or 0).first()
        was_edited = base if given["replacing"] else None
        edited = was_edited and _successor(timeline, was_edited)
        theirs = edited or timeline.at(max(self._terms.start(), clock.now())) or base
        mine = values_of(self._terms) | when_and_why(given["effective_at"], given["note"])
        values = merged(
            shown_values(base, edited and was_edited), mine, shown_values(theirs, edited)
        )
        self._form.start_again(values | fixed_values(*self._key, timeline, theirs, edited))
        record = timelines.last_record(timeline) if timeline.revisions else None
        other = record if isinstance(record, Rate) else None
        self.page = {
            "edited": edited,
            "other_record": record,
            "other_change": other and ShownRate(other),
        }


def _successor(timeline: Timeline, edited: Rate) -> Rate | None:
    """What became of a revision: itself, or the one that corrected or moved it."""
    same_time = [rate for rate in timeline.standing if rate.effective_at == edited.effective_at]
    moved = (r for r in timeline.standing if r.revision > edited.revision and r.charges_as(edited))
    return same_time[0] if same_time else next(moved, None)


def _loses_prices(change: Change) -> bool:
    """Whether it withdraws any that would apply, other than those that it merely moves."""
    withdrawn = (each.rate for each in change.withdrawals)
    lost = (rate for rate in withdrawn if change.before.at(rate.effective_at) is rate)
    return any(not (change.added and rate.charges_as(change.added[0])) for rate in lost)
