"""Editing a rate, which always means adding a revision."""

from costledger import clock
from costledger.errors import Conflict, Invalid
from guilds.changes import audit, expire_cached_terms, locked
from pricing.models import Rate
from pricing.rates.shapes import RateTerms, StoredRate
from pricing.tariff import KINDS

MAX_PRICED_MODELS = 100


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
    tariff = terms.tariff()
    rate = Rate(
        guild_id=guild_id,
        model=terms.model,
        provider=terms.provider or "",
        revision=current_revision + 1,
        currency=terms.currency.upper(),
        effective_at=(
            clock.now()
            if terms.effective_at is None
            else clock.parse_time(terms.effective_at, "effectiveAt")
        ),
        note=terms.note or "",
        created_by=actor,
        tier_above=tariff.tier_above,
        **{kind: getattr(tariff.base, kind) for kind in KINDS},
        **{f"tier_{kind}": getattr(tariff.tier, kind, None) for kind in KINDS},
    )
    with locked(guild_id):
        current = latest_revision(guild_id, rate.model, rate.provider)
        if current_revision != (current.revision if current else 0):
            raise StaleRevision(current)
        others = Rate.objects.of(guild_id).exclude(model=rate.model).values("model").distinct()
        if current is None and others.count() >= MAX_PRICED_MODELS:
            raise Invalid(
                f"A guild can price at most {MAX_PRICED_MODELS} models.", "too_many_models"
            )
        rate.save()
        expire_cached_terms(guild_id)
        audit(
            guild_id,
            actor,
            "rate.revised",
            model=rate.model,
            provider=rate.provider,
            revision=rate.revision,
        )
    return rate


def present(rate: Rate) -> StoredRate:
    return StoredRate.of_tariff(
        rate.tariff,
        model=rate.model,
        provider=rate.provider or None,
        currency=rate.currency,
        effective_at=clock.format_time(rate.effective_at),
        note=rate.note,
        revision=rate.revision,
        house=rate.is_house,
    )
