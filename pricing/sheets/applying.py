"""What importing a sheet's offers does to a guild's rates: all of it, or none."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime

from costledger import clock
from costledger.errors import Conflict, Invalid
from guilds.changes import locked
from pricing.models import Rate
from pricing.rates.book import RateBook
from pricing.rates.changes import Change, check_room, save_changes
from pricing.rates.names import Names
from pricing.rates.revisions import Others
from pricing.rates.shapes import RateTerms
from pricing.sheets.offers import Offer, Sheet

MAX_DOUBTS = 10

_Key = tuple[str, str]  # A model and a provider.


@dataclass
class Outcome:
    """Of one offer. What concerns its rate as a whole is told with the rate's last offer."""

    offer: Offer
    version: int = 0  # Of the rate's timeline, as it was found.
    adds: bool = False
    hidden_by: list[Rate] = field(default_factory=list)  # Later ones. The first is in force.
    called_off: list[Rate] = field(default_factory=list)
    still_scheduled: list[Rate] = field(default_factory=list)  # By hand, or by another sheet.


class ChangedSincePreview(Conflict):
    def __init__(self, positions: list[int]) -> None:
        super().__init__("revision_conflict", "Someone has changed a rate since the preview.")
        self.positions = positions


def _key_of(terms: RateTerms) -> _Key:
    return terms.model, terms.provider or ""


def match_names(guild_id: str, sheet: Sheet) -> None:
    """Spell the providers of the user's own sheet as calls do, and remark on what may not match."""
    if sheet.is_public:
        return
    names, doubts = Names(guild_id), dict[str, None]()
    for terms in (terms for offer in sheet.offers for terms in offer.all_terms):
        terms.provider = names.provider_meant(terms.provider or "") or None
        doubts |= dict.fromkeys(names.doubts(*_key_of(terms)))
    sheet.remarks += list(doubts)[:MAX_DOUBTS]


class Plan:
    def __init__(self, book: RateBook, sheet: Sheet, actor: str, later: Others) -> None:
        self._book, self._sheet, self._actor, self._later = book, sheet, actor, later
        # A row that is merely not chosen is still in the sheet, and so is not called off.
        self._listed: dict[_Key, set[datetime]] = defaultdict(set)
        for offer in () if sheet.is_public else sheet.offers:
            if offer.terms:
                self._listed[_key_of(offer.terms)].add(offer.terms.start())
        self.changes: list[Change] = []

    def take(self, offers: Sequence[Offer]) -> list[Outcome]:
        _refuse_contradictions([terms for offer in offers for terms in offer.all_terms])
        self._book.preload(offer.model for offer in offers)
        outcomes, by_rate = [Outcome(offer) for offer in offers], defaultdict(list)
        for outcome in outcomes:
            if outcome.offer.terms:
                by_rate[_key_of(outcome.offer.terms)].append(outcome)
        for key, of_one_rate in by_rate.items():
            self.changes.append(change := Change(self._book, *key, self._actor))
            self._apply(change, of_one_rate)
        return outcomes

    def _apply(self, change: Change, outcomes: list[Outcome]) -> None:
        drafts = [
            (change.draft(terms), each) for each in outcomes for terms in each.offer.all_terms
        ]
        drafts.sort(key=lambda pair: pair[0].effective_at)
        now, before = clock.now(), change.before
        listed = self._listed[change.model, change.provider] | {d.effective_at for d, _ in drafts}
        for draft, outcome in drafts:
            draft.sheet, outcome.version = self._sheet.name, before.version
            if (exact := before.time_shown_as(draft.effective_at)) not in listed:
                listed ^= {draft.effective_at, exact}
                draft.effective_at = exact

        unlisted = [
            r for r in before.standing if r.effective_at > now and r.effective_at not in listed
        ]
        change.withdraw([rate for rate in unlisted if rate.sheet == self._sheet.name])
        last = drafts[-1][1]
        last.called_off = [rate for rate in before.scheduled(now) if not change.after.stands(rate)]
        last.still_scheduled = [rate for rate in change.after.scheduled(now) if rate in unlisted]

        todays = max((start for start in listed if start <= now), default=None)
        for draft, outcome in (pair for pair in drafts if pair[0].effective_at == todays):
            outcome.hidden_by = change.hiding(draft)
            change.withdraw(outcome.hidden_by if self._later == "replace" else [])

        for draft, outcome in drafts:  # In order of time: each is judged after those before it.
            twin = change.twin_of(draft)
            if not (twin and draft.max_output_tokens in (None, twin.max_output_tokens)):
                change.add(draft)
                outcome.adds = True


def import_offers(
    guild_id: str,
    sheet: Sheet,
    offers: Sequence[Offer],
    actor: str,
    *,
    later: Others | None = None,
    seen: Sequence[int] | None = None,
    dry_run: bool = False,
) -> list[Outcome]:
    """`later` is for revisions that hide a backdated offer. `seen` has each offer's version."""
    with nullcontext() if dry_run else locked(guild_id):
        plan = Plan(RateBook.of(guild_id), sheet, actor, later or "keep")
        outcomes = plan.take(offers)
        if seen is not None:
            _refuse_if_changed(plan.changes, outcomes, seen)
        if later is None and (
            hidden := next((o for o in outcomes if o.adds and o.hidden_by), None)
        ):
            raise _would_not_be_in_force(hidden)
        if dry_run:
            check_room(guild_id, plan.changes)
        else:
            save_changes(guild_id, plan.changes, actor)
    return outcomes


def _refuse_if_changed(changes: list[Change], outcomes: list[Outcome], seen: Sequence[int]) -> None:
    changed = {(each.model, each.provider) for each in changes if each}
    stale = [
        position
        for position, (outcome, version) in enumerate(zip(outcomes, seen, strict=True))
        if outcome.version != version
        if outcome.offer.terms and _key_of(outcome.offer.terms) in changed
    ]
    if stale:
        raise ChangedSincePreview(stale)


def _would_not_be_in_force(outcome: Outcome) -> Invalid:
    rate = outcome.hidden_by[0]
    return Invalid(
        f"The price of {rate.model} would not be in force: revision {rate.revision} starts later, "
        f"at {clock.format_time(rate.effective_at)}. Give --later replace to withdraw later "
        "revisions, or --later keep to import the price as history."
    )


def _refuse_contradictions(wanted: Sequence[RateTerms]) -> None:
    seen: dict[tuple[str | None, ...], RateTerms] = {}
    for terms in wanted:
        first = seen.setdefault((terms.model, terms.provider, terms.effective_at), terms)
        if first is not terms and (first.currency, first.tariff()) != (
            terms.currency,
            terms.tariff(),
        ):
            raise Invalid(f"{terms.model} is given two different prices for the same time.")
