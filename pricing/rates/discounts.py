"""What whoever pays has bargained off a provider's list prices."""

from decimal import Decimal
from typing import Annotated

from costledger import wire
from costledger.errors import Conflict, Invalid
from guilds.changes import audit, expire_cached_terms, locked
from guilds.providers import get_provider
from pricing.models import Discount

Percent = Annotated[
    str, wire.matching(r"100(\.00?)?|\d\d?(\.\d\d?)?", "0 to 100, with up to two decimals")
]


def set_discount(
    guild_id: str, provider_name: str, percent: str, actor: str, seen: str | None = None
) -> bool:
    """For calls that start from now on. 0 removes it. Return whether it changed.

    `seen` is the percentage that its author took to be the present one.
    """
    basis_points = int(Decimal(wire.convert(percent, Percent, "percent")) * 100)
    provider = get_provider(provider_name)
    if basis_points and not provider.list_prices:
        raise Invalid(f"{provider.name} takes no list prices, so there is nothing to discount.")
    with locked(guild_id):
        stored = Discount.objects.of(guild_id).filter(provider=provider.name)
        was = percent_text(stored.values_list("basis_points", flat=True).first() or 0)
        if was == percent_text(basis_points):
            return False
        if seen not in (None, was):
            detail = f"Someone has just set the discount at {provider.name} to {was}%."
            raise Conflict("discount_conflict", detail)
        stored.delete()
        if basis_points:
            Discount(guild_id=guild_id, provider=provider.name, basis_points=basis_points).save()
        audit(guild_id, actor, "discount.set", provider=provider.name, percent=percent, was=was)
        expire_cached_terms(guild_id)
    return True


def percent_text(basis_points: int) -> str:
    return f"{basis_points / 100:g}"
