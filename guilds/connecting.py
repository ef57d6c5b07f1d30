"""Everything that a guild needs for its first call, in one step that can be repeated.

A repeat only adds: it revokes no key, moves no provider and leaves the default where it is.
"""

from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count

from django.db import transaction

from costledger import wire
from costledger.addresses import clean_base_url
from costledger.errors import Conflict, Forbidden, Invalid
from guilds import directory, keys, providers
from guilds.access import Permission, Principal
from guilds.changes import locked
from guilds.models import HOUSE, ApiKey, Guild, Provider, Role
from guilds.presets import Preset, preset_of

KEY_NAME = "sdk"


@dataclass(frozen=True)
class PresetChoice:
    preset: Preset
    base_url: str | None = None  # None takes the address of a provider that exists, if one does.
    list_prices: bool = True  # For a provider that has to be added.


@dataclass(frozen=True)
class Connection:
    guild: Guild
    provider: Provider
    is_default: bool
    stored_secret: bool  # False if the guild had this one already, or none was given.
    key_name: str
    key: str


class SecretNeeded(Invalid):
    def __init__(self) -> None:
        super().__init__("The provider's key is missing.")


def connect(
    principal: Principal,
    choice: Provider | PresetChoice,
    secret: str,
    held_keys: Iterable[str] = (),
) -> Connection:
    """An empty `secret` keeps the stored one. Keys are stored hashed, so the connection has a
    new key unless one of `held_keys` will do."""
    principal.require(Permission.MANAGE)
    with locked(principal.guild.id) as guild:
        if not guild.active:
            raise Forbidden("This guild is inactive, and can start no calls.", "guild_inactive")
        provider = choice if isinstance(choice, Provider) else _provider_for(principal, choice)
        stored_secret = _store_secret(principal, provider, secret)
        key_name, key = _held_key(guild.id, held_keys) or _new_key(principal)
        is_default = providers.is_default(guild.id, provider)
    return Connection(guild, provider, is_default, stored_secret, key_name, key)


def connect_as_operator(
    guild_id: str,
    name: str,
    actor: str,
    choice: Provider | PresetChoice,
    secret: str,
    held_keys: Iterable[str] = (),
) -> Connection:
    """Also creates the guild, if there is none."""
    with transaction.atomic():
        with suppress(Conflict):
            directory.create_guild(guild_id, name or guild_id, actor)
        return connect(Principal.operator(guild_id, actor), choice, secret, held_keys)


def check_input(guild_id: str, name: str, choice: PresetChoice) -> None:
    """What can be refused before there is a database."""
    wire.convert(guild_id, directory.GuildId, "guild id")
    wire.convert(name or guild_id, directory.GuildName, "name")
    if choice.base_url is not None:
        clean_base_url(choice.base_url)


def _provider_for(principal: Principal, choice: PresetChoice) -> Provider:
    principal.require_operator("a provider's address")
    with locked(HOUSE):
        if provider := _existing_provider(principal.guild.id, choice):
            return provider
        taken = set(Provider.objects.values_list("name", flat=True))
        return providers.add_from_preset(
            _free_name(choice.preset.name, taken),
            choice.preset.name,
            principal.actor,
            base_url=choice.base_url,
            list_prices=choice.list_prices,
        )


def _existing_provider(guild_id: str, choice: PresetChoice) -> Provider | None:
    preset = choice.preset
    alike = [each for each in Provider.objects.order_by("pk") if _stands_for(each, preset)]
    own = [c.provider for c in providers.ranked_credentials(guild_id) if c.provider in alike]
    address = preset.base_url if choice.base_url is None else clean_base_url(choice.base_url)
    if choice.base_url is not None:
        return next((each for each in own + alike if each.base_url == address), None)
    named = [each for each in alike if each.name == preset.name]
    return next(chain(own, named, (each for each in alike if each.base_url == address)), None)


def _stands_for(provider: Provider, preset: Preset) -> bool:
    known_as = preset_of(provider.preset, provider.base_url)
    is_alike = known_as == preset if known_as else provider.name == preset.name
    return is_alike and provider.protocol == preset.protocol


def _store_secret(principal: Principal, provider: Provider, secret: str) -> bool:
    secret = providers.clean_secret(secret, provider.protocol)
    if keys.looks_like_key(secret):
        raise Invalid("That is a costledger key. Give the provider's own.")
    stored = providers.find_credential(principal.guild.id, provider)
    if stored and secret in ("", providers.reveal(stored)):
        return False
    if not secret and provider.quirks.needs_key:
        raise SecretNeeded
    providers.set_credential(principal.guild.id, provider.name, secret, principal.actor)
    return bool(secret)


def _held_key(guild_id: str, held_keys: Iterable[str]) -> tuple[str, str] | None:
    usable = ApiKey.objects.of(guild_id).filter(role=Role.CLIENT, revoked_at=None)
    for secret in held_keys:
        if key := usable.filter(digest=keys.digest(secret)).first():
            return key.name, secret
    return None


def _new_key(principal: Principal) -> tuple[str, str]:
    # A revoked key's name would bring that key's limits and usage with it.
    guild_id = principal.guild.id
    name = _free_name(KEY_NAME, set(ApiKey.objects.of(guild_id).values_list("name", flat=True)))
    return name, keys.create_key(guild_id, name, Role.CLIENT, principal.actor)


def _free_name(stem: str, taken: Container[str]) -> str:
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if name not in taken)
