"""Editing a rate, which always means adding a revision."""

from collections.abc import Sequence

import msgspec

from costledger import clock
from costledger.errors import Conflict, Invalid
from guilds.changes import audit_each, expire_cached_terms, locked
from guilds.models import HOUSE
from pricing.models import Rate
from pricing.rates.shapes import Prices, RateTerms, StoredRate

MAX_GUILD_MODELS = 100
MAX_HOUSE_MODELS = 10_000


class StaleRevision(Conflict):
    def __init__(self, current: Rate | None) -> None:
        number = current.revision if current else 0
        super().__init__("revision_conflict", f"The current revision of this rate is {number}.")
        self.current = current


def latest_revision(guild_id: str, model: str, provider: str) -> Rate | None:
    series = Rate.objects.of(guild_id).filter(model=model, provider=provider)
    return series.order_by("-revision").first()


def revise(guild_id: str, terms: RateTerms, current_revision: int, actor: str) -> Rate:
    """Add the revision after `current_revision`, which is 0 for a model's first rate."""
    rate = new_revision(guild_id, terms, current_revision + 1, actor)
    with locked(guild_id):
        current = latest_revision(guild_id, rate.model, rate.provider)
        if current_revision != (current.revision if current else 0):
            raise StaleRevision(current)
        save_revisions(guild_id, [rate], actor)
        return Rate.objects.of(guild_id).get(
            model=rate.model, provider=rate.provider, revision=rate.revision
        )


def new_revision(guild_id: str, terms: RateTerms, number: int, actor: str) -> Rate:
    given = terms.effective_at
    return Rate(
        guild_id=guild_id,
        model=terms.model,
        provider=terms.provider or "",
        revision=number,
        currency=terms.currency.upper(),
        effective_at=clock.now() if given is None else clock.parse_time(given, "effectiveAt"),
        note=terms.note or "",
        created_by=actor,
        prices=msgspec.to_builtins(Prices(**terms.price_fields())),
        max_output_tokens=terms.max_output_tokens,
    )


def save_revisions(guild_id: str, rates: Sequence[Rate], actor: str) -> None:
    """Call inside `locked`."""
    _check_room(guild_id, {rate.model for rate in rates if rate.revision == 1})
    Rate.across_guilds.bulk_create(rates, batch_size=500)
    changes = [{"model": r.model, "provider": r.provider, "revision": r.revision} for r in rates]
    audit_each(guild_id, actor, "rate.revised", changes)
    expire_cached_terms(guild_id)


def _check_room(guild_id: str, new_models: set[str]) -> None:
    if not new_models:
        return
    who, limit = (
        ("The house", MAX_HOUSE_MODELS) if guild_id == HOUSE else ("A guild", MAX_GUILD_MODELS)
    )
    if len(new_models.union(Rate.objects.of(guild_id).values_list("model", flat=True))) > limit:
        raise Invalid(f"{who} can price at most {limit:,} models.", "too_many_models")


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
