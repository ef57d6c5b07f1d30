"""A rate prices only calls that name its model and provider exactly, so a near miss is a mistake."""

from collections.abc import Iterable
from functools import cached_property

from costledger.currencies import check_currency
from costledger.errors import Invalid
from guilds.models import Provider
from pricing.rates.book import latest_rates
from pricing.rates.in_use import models_in_use


class _Spellings:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = frozenset(names)
        self._by_folded = {name.casefold(): name for name in sorted(self.names)}

    def meant_by(self, typed: str) -> str:
        return typed if typed in self.names else self._by_folded.get(typed.casefold(), typed)


class Names:
    """Those that a guild's calls have used, and those of the operator's providers."""

    def __init__(self, guild_id: str) -> None:
        self._guild_id = guild_id

    @cached_property
    def in_use(self) -> list[tuple[str, str]]:
        return models_in_use(self._guild_id)

    @cached_property
    def models(self) -> _Spellings:
        return _Spellings(model for model, _ in self.in_use)

    @cached_property
    def providers(self) -> _Spellings:
        added = Provider.objects.values_list("name", flat=True)
        return _Spellings([*added, *(provider for _, provider in self.in_use if provider)])

    def providers_of(self, model: str) -> list[str]:
        return sorted(provider for name, provider in self.in_use if name == model)

    def provider_meant(self, typed: str) -> str:
        return typed and self.providers.meant_by(typed)

    def refuse_misspelt(self, provider: str) -> None:
        if (meant := self.provider_meant(provider)) != provider:
            raise Invalid(f"provider: calls name it {meant}, so {provider} would match none.")

    def doubts(self, model: str, provider: str) -> list[str]:
        """Why a new rate might never match a call."""
        doubts = []
        if (meant := self.models.meant_by(model)) != model:
            doubts.append(
                f"Recent calls name the model {meant}. A rate for {model} will not match them."
            )
        if provider and provider not in self.providers.names:
            doubts.append(f"No provider is named {provider}, and no recent call names it.")
        return doubts


def check_guilds_currency(guild_id: str, code: str) -> None:
    """A unit of the guild's own, which its rates already have, is no slip of the finger."""
    try:
        check_currency(code)
    except Invalid:
        if not latest_rates(guild_id).filter(currency=code).exists():
            raise
