"""Providers' addresses, which only an operator sets, and each guild's credentials for them."""

from django.dispatch import Signal

from costledger import clock, keyring, wire
from costledger.addresses import Secret, clean_base_url
from costledger.errors import Conflict, Invalid, NotFound
from guilds.changes import audit, expire_cached_access, expire_cached_terms, locked
from guilds.models import HOUSE, Credential, Provider
from guilds.presets import get_preset

# Sent before a provider first takes list prices, for the app that keeps them.
list_prices_wanted = Signal()


def save_provider(
    name: str,
    protocol: str,
    base_url: str,
    actor: str,
    *,
    new: bool,
    preset: str = "",
    list_prices: bool = False,
) -> Provider:
    wire.convert(name, wire.Name, "name")
    if preset and get_preset(preset).protocol != protocol:
        raise Invalid(f"The preset {preset} does not speak {protocol}.")
    if list_prices and not (preset and get_preset(preset).vendor):
        raise Invalid("List prices need a preset that has some.")
    fields = {
        "protocol": protocol,
        "base_url": clean_base_url(base_url),
        "preset": preset,
        "list_prices": list_prices,
    }
    if list_prices:
        list_prices_wanted.send(Provider, vendor=get_preset(preset).vendor)
    with locked(HOUSE):
        provider = Provider.objects.filter(name=name).first()
        if provider and {field: getattr(provider, field) for field in fields} == fields:
            return provider
        if provider and new:
            raise Conflict("provider_exists", f"The provider {name} exists, with other settings.")
        provider, _ = Provider.objects.update_or_create(name=name, defaults=fields)
        audit(HOUSE, actor, "provider.saved", name=name, **fields)
        expire_cached_terms(HOUSE)
        expire_cached_access()
    return provider


def get_provider(name: str) -> Provider:
    provider = Provider.objects.filter(name=wire.convert(name, wire.Name, "provider")).first()
    if provider is None:
        raise NotFound(f"There is no provider named {name}.", "provider_not_found")
    return provider


def set_credential(guild_id: str, provider_name: str, secret: str, actor: str) -> None:
    provider = get_provider(provider_name)
    if not secret.strip():
        raise Invalid("The provider's key is empty.")
    secret = wire.convert(secret.strip(), Secret, "The provider's key")
    fields = {
        "sealed_secret": keyring.cipher().encrypt(secret.encode()).decode(),
        "status": Credential.Status.UNTESTED,
        "set_at": clock.now(),
    }
    with locked(guild_id):
        Credential.objects.of(guild_id).update_or_create(
            guild_id=guild_id, provider=provider, defaults=fields
        )
        audit(guild_id, actor, "credential.set", provider=provider.name)
        expire_cached_access()


def remove_credential(guild_id: str, provider_name: str, actor: str) -> None:
    provider = get_provider(provider_name)
    with locked(guild_id):
        if Credential.objects.of(guild_id).filter(provider=provider).delete()[0]:
            audit(guild_id, actor, "credential.removed", provider=provider.name)
            expire_cached_access()


def choose_credential(guild_id: str, protocol: str, name: str | None, shared: bool) -> Credential:
    """The guild's own credential if it has one, else the operator's where `shared` allows it."""
    for owner in (guild_id, HOUSE) if shared else (guild_id,):
        usable = Credential.objects.of(owner).filter(provider__protocol=protocol)
        if name is not None:
            usable = usable.filter(provider__name=wire.convert(name, wire.Name, "provider"))
        found = list(usable.select_related("provider"))
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(sorted(credential.provider.name for credential in found))
            raise Invalid(
                f"Several providers speak {protocol} ({names}). Name one: in the gateway, put "
                "/p/{provider} before /v1.",
                "provider_ambiguous",
            )
    wanted = f"the {protocol} provider {name}" if name else f"any {protocol} provider"
    raise Invalid(f"This guild has no credential for {wanted}.", "credential_not_configured")


def reveal(credential: Credential) -> str:
    return keyring.cipher().decrypt(credential.sealed_secret).decode()


def mark_credential(credential: Credential, status: Credential.Status) -> None:
    """Note what the provider said of this credential, unless it has been replaced since."""
    same = Credential.objects.of(credential.guild_id).filter(
        pk=credential.pk, set_at=credential.set_at
    )
    same.update(status=status)
