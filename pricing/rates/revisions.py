"""Editing a rate, which always means adding a record: a revision, or the withdrawal of one."""

from datetime import datetime
from typing import Literal, NamedTuple

from costledger import clock
from costledger.errors import Conflict, NotFound
from pricing.models import Rate
from pricing.rates.book import RateBook
from pricing.rates.changes import Change, StaleRevision, changing
from pricing.rates.names import Names
from pricing.rates.shapes import RateTerms, StoredRate
from pricing.rates.timeline import MINUTE

# What becomes of the revisions that are in a new one's way.
Others = Literal["keep", "replace"]


class Series(NamedTuple):
    """Names one rate."""

    guild_id: str
    model: str
    provider: str


def latest_revision(guild_id: str, model: str, provider: str) -> Rate | None:
    return RateBook(guild_id).timeline(model, provider).latest


def revise(
    guild_id: str, terms: RateTerms, current_revision: int, actor: str, later: Others = "keep"
) -> Rate:
    """Add a revision. `current_revision` is the latest that stands, or 0 if none does."""
    series = Series(guild_id, terms.model, terms.provider or "")
    with changing(*series, actor) as change:
        draft = change.draft(terms)
        if current_revision != change.before.current_revision:
            raise StaleRevision(change.before)
        if terms.provider and not current_revision:
            Names(guild_id).refuse_misspelt(terms.provider)
        if later == "replace":
            change.withdraw(change.hiding(draft))
        change.add(draft)
    return Rate.objects.of(guild_id).get(
        model=draft.model, provider=draft.provider, revision=draft.revision
    )


def put_in_force(change: Change, terms: RateTerms, replacing: int | None, others: Others) -> None:
    """What a person means by these terms: nothing is added if the rate already has them.

    `replacing` is the revision that they were editing.
    """
    draft, edited = change.draft(terms), change.before.numbered(replacing)
    if terms.effective_at:
        typed = draft.effective_at
        is_own_time = edited and typed <= edited.effective_at < typed + MINUTE
        draft.effective_at = (
            edited.effective_at if edited and is_own_time else change.before.time_shown_as(typed)
        )
    if others == "replace":
        if edited and change.before.stands(edited) and edited.effective_at != draft.effective_at:
            change.clear(edited.effective_at)
        change.withdraw(change.hiding(draft))
    twin = change.twin_of(draft)
    if not (
        twin and twin.max_output_tokens == draft.max_output_tokens and draft.note in ("", twin.note)
    ):
        change.add(draft)


def withdraw(
    series: Series, revision: int, actor: str, *, seen: int | None = None, dry_run: bool = False
) -> Change:
    """As if it had never been saved. A scheduled one is cancelled with those that it corrected."""
    with changing(*series, actor, seen, dry_run) as change:
        rate = _numbered(change, revision)
        if rate in change.before.scheduled(clock.now()):
            change.clear(rate.effective_at)
        change.withdraw([rate])
    return change


def move(
    series: Series, revision: int, start: datetime, actor: str, *, dry_run: bool = False
) -> Change:
    """Withdraw a revision, and add one with its prices from another time."""
    with changing(*series, actor, None, dry_run) as change:
        rate = _numbered(change, revision)
        draft = change.draft(present(rate))
        draft.effective_at = change.before.time_shown_as(start)
        if not change.before.stands(rate):
            if not change.twin_of(draft):
                raise Conflict("revision_withdrawn", f"Revision {revision} is withdrawn.")
        elif draft.effective_at != rate.effective_at:
            change.clear(rate.effective_at)
            change.add(draft)
    return change


def retire(series: Series, actor: str, *, seen: int | None = None, dry_run: bool = False) -> Change:
    """From now on, calls take what they would without this rate."""
    with changing(*series, actor, seen, dry_run) as change:
        _require_revisions(change)
        now, standing = clock.now(), change.before.standing
        change.withdraw([rate for rate in standing if rate.effective_at > now])
        change.withdraw(standing, retiring=True)
    return change


def _require_revisions(change: Change) -> None:
    if not change.before.revisions:
        raise NotFound(f"There is no rate of your own for {change}.", "rate_not_found")


def _numbered(change: Change, revision: int) -> Rate:
    _require_revisions(change)
    if rate := change.before.numbered(revision):
        return rate
    raise NotFound(f"The rate of {change} has no revision {revision}.", "revision_not_found")


def present(rate: Rate) -> StoredRate:
    return StoredRate(
        **rate.written.price_fields(),
        model=rate.model,
        provider=rate.provider or None,
        currency=rate.currency,
        max_output_tokens=rate.max_output_tokens,
        effective_at=clock.format_time(rate.effective_at),
        note=rate.note,
        revision=rate.revision,
        house=rate.is_house,
    )
