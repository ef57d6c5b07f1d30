"""A rate with a story: a price cut that was scheduled with a slip, cancelled, and scheduled again."""

from decimal import Decimal

from msgspec.structs import replace

from costledger import clock
from pricing.rates import revisions


def schedule_a_price_cut(guild_id: str, model: str, actor: str) -> None:
    series, first = (
        revisions.Series(guild_id, model, ""),
        revisions.latest_revision(guild_id, model, ""),
    )
    assert first is not None
    terms, start = revisions.present(first), clock.next_month(clock.next_month(clock.today()))
    cut = Decimal(terms.per_million or 0) * Decimal("0.8")

    def schedule(price: Decimal, note: str) -> int:
        later = replace(
            terms, per_million=f"{price:.6f}", effective_at=start.isoformat(), note=note
        )
        return revisions.revise(guild_id, later, first.revision, actor).revision

    revisions.withdraw(series, schedule(cut * 10, "Typed ten times too high"), actor)
    schedule(cut, "Announced price cut")
