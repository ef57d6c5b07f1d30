"""Which models need no rate, because their provider's replies state each cost."""

from collections.abc import Collection
from uuid import UUID

from attempts.ledger.models import Attempt
from attempts.ledger.queries import recent_totals


def priced_by_provider(guild_id: str, models: Collection[str]) -> set[tuple[str, str]]:
    """(model, provider) where no usage has gone without a cost, and the last cost was stated."""
    totals = recent_totals(guild_id).filter(model__in=models)
    uncosted = totals.filter(currency="", usage_known__gt=0).values_list("model", "provider")
    costed = totals.filter(costed__gt=0).order_by("day")
    last = {
        (model, provider): (payer, bucket)
        for model, provider, payer, bucket in costed.values_list(
            "model", "provider", "guild_id", "bucket"
        )
    }
    return {pair for pair in last.keys() - set(uncosted) if _last_had_no_rate(*last[pair])}


def _last_had_no_rate(guild_id: str, bucket: UUID) -> bool:
    attempts = Attempt.objects.of(guild_id).filter(bucket=bucket).order_by("-started_at")
    return list(attempts.values_list("rate_id", flat=True)[:1]) == [None]
