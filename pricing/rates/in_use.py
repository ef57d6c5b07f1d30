from collections.abc import Collection

from django.conf import settings
from django.utils.module_loading import import_string


def models_in_use(guild_id: str) -> list[tuple[str, str]]:
    """The model and provider of the guild's recent attempts."""
    return import_string(settings.MODELS_IN_USE)(guild_id)


def priced_by_provider(guild_id: str, models: Collection[str]) -> set[tuple[str, str]]:
    """The model and provider of those whose costs come with the provider's replies."""
    return import_string(settings.PRICED_BY_PROVIDER)(guild_id, models)
