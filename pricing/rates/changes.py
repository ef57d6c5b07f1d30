"""A change to one rate: new revisions and withdrawals, worked out in full before any is saved."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime
from typing import Any

import msgspec

from costledger import clock
from costledger.errors import Conflict, Invalid
from guilds.changes import audit_each, expire_cached_terms, locked
from guilds.models import HOUSE
from pricing.models import Rate, Withdrawal
from pricing.rates.book import RateBook
from pricing.rates.names import check_guilds_currency
from pricing.rates.shapes import Prices, RateTerms
from pricing.rates.timeline import Timeline

MAX_GUILD_MODELS = 100
MAX_HOUSE_MODELS = 10_000
MAX_AUDITED_CHARACTERS = 2000


class StaleRevision(Conflict):
    def __init__(self, timeline: Timeline) -> None:
        number = timeline.current_revision
        super().__init__("revision_conflict", f"The current revision of this rate is {number}.")
        self.timeline = timeline


def new_revision(guild_id: str, terms: RateTerms, number: int, actor: str) -> Rate:
    return Rate(
        guild_id=guild_id,
        model=terms.model,
        provider=terms.provider or "",
        revision=number,
        currency=terms.currency.upper(),
        effective_at=terms.start(),
        note=terms.note or "",
        created_by=actor,
        prices=msgspec.to_builtins(Prices(**terms.price_fields())),
        max_output_tokens=terms.max_output_tokens,
    )


class Change:
    """False while it changes nothing."""

    def __init__(self, book: RateBook, model: str, provider: str, actor: str) -> None:
        self.guild_id, self.model, self.provider, self.actor = book.guild_id, model, provider, actor
        self.before = self.after = book.timeline(model, provider)
        self.added: list[Rate] = []
        self.withdrawals: list[Withdrawal] = []

    def __bool__(self) -> bool:
        return bool(self.added or self.withdrawals)

    def __str__(self) -> str:
        return f"{self.model} at {self.provider}" if self.provider else self.model

    def draft(self, terms: RateTerms) -> Rate:
        return new_revision(self.guild_id, terms, 0, self.actor)

    def add(self, draft: Rate) -> None:
        check_guilds_currency(self.guild_id, draft.currency)
        draft.revision, draft.created_at = len(self.after.revisions) + 1, clock.now()
        self.added.append(draft)
        self.after = self.after.plus([draft])

    def withdraw(self, rates: Sequence[Rate], *, retiring: bool = False) -> None:
        records = [
            Withdrawal(guild_id=self.guild_id, rate=rate, retires=retiring, created_by=self.actor)
            for rate in rates
            if self.after.stands(rate)
        ]
        self.withdrawals += records
        self.after = self.after.plus([], records)

    def clear(self, start: datetime) -> None:
        """Withdraw all that starts at this time, or a revision that was corrected would return."""
        self.withdraw([rate for rate in self.before.revisions if rate.effective_at == start])

    def twin_of(self, draft: Rate) -> Rate | None:
        """The standing revision that already has the draft's prices at its time."""
        rate = self.after.at(draft.effective_at)
        return rate if rate and self.after.stands(rate) and rate.charges_as(draft) else None

    def hiding(self, draft: Rate) -> list[Rate]:
        """The later revisions that keep a backdated draft's prices from being in force now."""
        now = clock.now()
        in_force = self.after.at(now)
        if in_force is None or in_force.charges_as(draft):
            return []
        return [r for r in self.after.standing if draft.effective_at < r.effective_at <= now]


@contextmanager
def changing(
    guild_id: str,
    model: str,
    provider: str,
    actor: str,
    seen: int | None = None,
    dry_run: bool = False,
) -> Iterator[Change]:
    """Saves the change at the end. `seen` is the version of the timeline that its author saw.

    A change that turns out to be none is never stale, so sending one twice is harmless.
    """
    with nullcontext() if dry_run else locked(guild_id):
        change = Change(RateBook(guild_id), model, provider, actor)
        yield change
        if change and seen not in (None, change.before.version):
            raise StaleRevision(change.before)
        if not dry_run:
            save_changes(guild_id, [change], actor)


def save_changes(guild_id: str, changes: Sequence[Change], actor: str) -> None:
    """Call inside `locked`."""
    if not any(changes):
        return
    check_room(guild_id, changes)
    withdrawals = [each for change in changes for each in change.withdrawals]
    Withdrawal.across_guilds.bulk_create(withdrawals, batch_size=500)
    Rate.across_guilds.bulk_create([r for each in changes for r in each.added], batch_size=500)
    for action, retires in (("rate.withdrawn", False), ("rate.retired", True)):
        ended = (each.rate for each in withdrawals if each.retires == retires)
        audit_each(guild_id, actor, action, map(_audited, ended))
    revised = (_audited(r, each.before.at(r.effective_at)) for each in changes for r in each.added)
    audit_each(guild_id, actor, "rate.revised", revised)
    expire_cached_terms(guild_id)


def _audited(rate: Rate, replaced: Rate | None = None) -> dict[str, Any]:
    def prices(of: Rate) -> str:
        text = of.summary()
        return f"{text[:MAX_AUDITED_CHARACTERS]}…" if len(text) > MAX_AUDITED_CHARACTERS else text

    return {
        "model": rate.model,
        "provider": rate.provider,
        "revision": rate.revision,
        "prices": prices(rate),
        "from": clock.format_time(rate.effective_at),
    } | ({"was": prices(replaced)} if replaced else {})


def check_room(guild_id: str, changes: Sequence[Change]) -> None:
    new_models = {each.model for each in changes if each.added and not each.before.standing}
    if not new_models:
        return
    who, limit = (
        ("The operator", MAX_HOUSE_MODELS) if guild_id == HOUSE else ("A guild", MAX_GUILD_MODELS)
    )
    priced = Rate.objects.of(guild_id).filter(withdrawal__isnull=True)
    if len(new_models.union(priced.values_list("model", flat=True))) > limit:
        raise Invalid(
            f"{who} can price at most {limit:,} models. Retire one to make room.", "too_many_models"
        )
