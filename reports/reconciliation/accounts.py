"""Which of the ledger's calls a bill is for."""

from collections.abc import Collection
from typing import Any, NamedTuple

from attempts.ledger.models import Total
from costledger import clock
from costledger.errors import Invalid
from guilds.models import HOUSE, Provider
from guilds.presets import preset_of
from reports.reconciliation.bills import Bill
from reports.reconciliation.matching import Names
from reports.reconciliation.vendors import is_made_by, vendors_in


class Source(NamedTuple):
    provider: str
    served_model: str
    model: str


def paid_by(guild_id: str) -> dict[str, Any]:
    """A filter for running totals: what a guild pays itself, or all that the operator pays."""
    if guild_id == HOUSE:
        return {"operator_paid": True}
    return {"operator_paid": False, "guild_id": guild_id}


def sources_in_use(guild_id: str) -> set[Source]:
    totals = Total.across_guilds.filter(
        dispatched__gt=0, day__gte=clock.window_start(), **paid_by(guild_id)
    )
    return {Source(*row) for row in totals.values_list(*Source._fields).distinct()}


def providers_of(sources: Collection[Source]) -> list[str]:
    """Once each, whatever their case."""
    names = {name.casefold(): name for name in sorted(each.provider for each in sources) if name}
    return [names[folded] for folded in sorted(names)]


def of_provider(name: str, sources: set[Source]) -> set[Source]:
    folded = name.strip().casefold()
    chosen = {each for each in sources if each.provider.casefold() == folded}
    if not chosen and folded not in (each.name.casefold() for each in Provider.objects.all()):
        used = ", ".join(providers_of(sources)) or "none"
        raise Invalid(f"No attempt names the provider {name[:64]!r}. Those named are: {used}.")
    return chosen


def of_bill(bill: Bill, names: Names, sources: set[Source]) -> set[Source]:
    """A provider that is known to be another vendor's is left out."""
    vendors = _vendors_of({each.provider for each in sources})
    own = {each for each in sources if vendors[each.provider] & bill.vendors}
    unsure = {each for each in sources if not (vendors[each.provider] and bill.vendors)}
    listed = {each for each in sources if names.lists(each.served_model, each.model)}
    if names.is_ungrouped:
        return _by_day_only(bill, own, unsure, listed)
    # Failing all else, a cloud may have been called through another vendor's preset.
    providers = {each.provider for each in (listed & (own | unsure)) or own or listed or unsure}
    return {each for each in sources if each.provider in providers}


def _by_day_only(
    bill: Bill, own: set[Source], unsure: set[Source], listed: set[Source]
) -> set[Source]:
    """All that is chosen goes into one sum, where a stranger's calls could not be told apart."""
    likely = {
        each
        for each in unsure
        if each in listed or is_made_by(each.served_model or each.model, bill.vendors)
    }
    if chosen := own | {each for each in likely if not (own and each.provider)}:
        return chosen
    if len({each.provider for each in unsure}) > 1:
        choices = ", ".join(providers_of(unsure))
        raise Invalid(f"The bill names no models, so say which provider it is for: {choices}.")
    return unsure


def _vendors_of(providers: set[str]) -> dict[str, frozenset[str]]:
    vendors = {name: vendors_in(name) for name in providers}
    for provider in Provider.objects.filter(name__in=providers):
        if preset := preset_of(provider.preset, provider.base_url):
            vendors[provider.name] = frozenset([preset.name])
    return vendors
