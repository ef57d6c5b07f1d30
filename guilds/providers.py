"""Providers' addresses, which only an operator sets, and each guild's credentials for them."""

from django.db.models import QuerySet
from django.dispatch import Signal

from costledger import clock, cloud_keys, keyring, wire
from costledger.addresses import Secret, clean_base_url
from costledger.errors import Conflict, Invalid, NotFound
from guilds.changes import audit, expire_cached_access, expire_cached_terms, locked
from guilds.keys import is_ours
from guilds.models import HOUSE, Credential, Provider
from guilds.presets import get_preset

MAX_ALIASES = 1000

# Sent before a provider first takes list prices, for the app that keeps them.
list_prices_wanted = Signal()


def has_list_prices(preset: str) -> bool:
    return bool(preset and get_preset(preset).vendor)


def check_preset(preset: str, protocol: str, list_prices: bool) -> None:
    if preset and get_preset(preset).protocol != protocol:
        raise Invalid(f"The preset {preset} does not speak {protocol}.")
    if list_prices and not has_list_prices(preset):
        raise Invalid("List prices need a preset that has some.")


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
    check_preset(preset, protocol, list_prices)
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


def add_from_preset(
    name: str, preset_name: str, actor: str, *, base_url: str | None, list_prices: bool
) -> Provider:
    """`list_prices` asks for them only if the preset has some."""
    preset = get_preset(preset_name)
    return save_provider(
        name,
        preset.protocol,
        preset.address(base_url),
        actor,
        new=True,
        preset=preset.name,
        list_prices=list_prices and bool(preset.vendor),
    )


def add_without_preset(name: str, protocol: str, base_url: str, actor: str) -> Provider:
    """A set-up script can run again after its provider was given a preset."""
    same = Provider.objects.filter(
        name=wire.convert(name, wire.Name, "name"),
        protocol=protocol,
        base_url=clean_base_url(base_url),
    )
    return same.first() or save_provider(name, protocol, base_url, actor, new=True)


def change_provider(
    name: str,
    actor: str,
    *,
    base_url: str | None = None,
    preset: str | None = None,
    list_prices: bool | None = None,
) -> Provider:
    """None leaves a setting alone, except that another preset brings its list prices."""
    provider = get_provider(name)
    preset = provider.preset if preset is None else preset
    if list_prices is None:
        is_same = preset == provider.preset
        list_prices = provider.list_prices if is_same else has_list_prices(preset)
    return save_provider(
        name,
        provider.protocol,
        provider.base_url if base_url is None else base_url,
        actor,
        new=False,
        preset=preset,
        list_prices=list_prices,
    )


def get_provider(name: str) -> Provider:
    provider = Provider.objects.filter(name=wire.convert(name, wire.Name, "provider")).first()
    if provider is None:
        raise NotFound(f"There is no provider named {name}.", "provider_not_found")
    return provider


def set_alias(provider_name: str, alias: str, model: str, actor: str) -> None:
    """Say which model a deployment's name or an ARN stands for. An empty `model` forgets that."""
    with locked(HOUSE):
        aliases = get_provider(provider_name).aliases | {alias: model}
        set_aliases(provider_name, {name: each for name, each in aliases.items() if each}, actor)


def set_aliases(provider_name: str, aliases: dict[str, str], actor: str) -> None:
    check_aliases(aliases)
    with locked(HOUSE):
        provider = get_provider(provider_name)
        for alias in sorted(aliases.keys() | provider.aliases.keys()):
            if (model := aliases.get(alias)) != provider.aliases.get(alias):
                details = {"name": provider.name, "alias": alias, "model": model}
                audit(HOUSE, actor, "provider.alias_set", **details)
        Provider.objects.filter(pk=provider.pk).update(aliases=aliases)
        expire_cached_terms(HOUSE)


def check_aliases(aliases: dict[str, str]) -> None:
    if len(aliases) > MAX_ALIASES:
        raise Invalid(f"A provider may have {MAX_ALIASES:,} aliases.")
    for alias, model in aliases.items():
        wire.convert(alias, wire.ModelName, "An alias")
        wire.convert(model, wire.ModelName, f"The model of {alias}")


def clean_secret(secret: str, protocol: str) -> str:
    secret = secret.strip()
    if protocol == "gemini" and cloud_keys.is_service_account(secret):
        return cloud_keys.clean_service_account(secret)
    if protocol == "bedrock":
        cloud_keys.key_pair_in(secret)
    return secret and wire.convert(secret, Secret, "The provider's key")


def set_credential(guild_id: str, provider_name: str, secret: str, actor: str) -> None:
    provider = get_provider(provider_name)
    secret = clean_secret(secret, provider.protocol)
    if not secret and provider.quirks.needs_key:
        raise Invalid("The provider's key is empty.")
    if is_ours(secret):
        raise Invalid("That is a costledger key. Give the provider's own.")
    fields = {
        "sealed_secret": keyring.cipher().encrypt(secret.encode()).decode(),
        "status": Credential.Status.UNTESTED,
        "set_at": clock.now(),
    }
    with locked(guild_id):
        _, is_new = Credential.objects.of(guild_id).update_or_create(
            guild_id=guild_id, provider=provider, defaults=fields
        )
        action = "credential.set" if is_new else "credential.replaced"
        audit(guild_id, actor, action, provider=provider.name)
        expire_cached_access()


def find_credential(guild_id: str, provider: Provider) -> Credential | None:
    return Credential.objects.of(guild_id).filter(provider=provider).first()


def make_default(guild_id: str, provider_name: str, actor: str) -> None:
    """Send this provider the calls of its protocol that name none."""
    provider = get_provider(provider_name)
    with locked(guild_id):
        if (credential := find_credential(guild_id, provider)) is None:
            detail = f"There is no credential for {provider.name}."
            raise Invalid(detail, "credential_not_configured")
        if credential.is_default:
            return
        rivals = Provider.objects.filter(protocol=provider.protocol)
        Credential.objects.of(guild_id).filter(provider__in=rivals).update(is_default=False)
        Credential.objects.of(guild_id).filter(pk=credential.pk).update(is_default=True)
        audit(guild_id, actor, "credential.made_default", provider=provider.name)
        expire_cached_access()


def remove_credential(guild_id: str, provider_name: str, actor: str) -> None:
    provider = get_provider(provider_name)
    with locked(guild_id):
        if Credential.objects.of(guild_id).filter(provider=provider).delete()[0]:
            audit(guild_id, actor, "credential.removed", provider=provider.name)
            expire_cached_access()


def ranked_credentials(guild_id: str) -> QuerySet[Credential]:
    """The first of each protocol is its default. A replaced secret keeps its row, and its place."""
    return Credential.objects.of(guild_id).select_related("provider").order_by("-is_default", "pk")


def choose_credential(guild_id: str, protocol: str, name: str | None, shared: bool) -> Credential:
    """The guild's own credential if it has one, else the operator's where `shared` allows it."""
    for owner in (guild_id, HOUSE) if shared else (guild_id,):
        usable = ranked_credentials(owner).filter(provider__protocol=protocol)
        if name is not None:
            usable = usable.filter(provider__name=wire.convert(name, wire.Name, "provider"))
        if credential := usable.first():
            return credential
    wanted = f"the {protocol} provider {name}" if name else f"any {protocol} provider"
    raise Invalid(f"This guild has no credential for {wanted}.", "credential_not_configured")


def is_default(guild_id: str, provider: Provider) -> bool:
    return choose_credential(guild_id, provider.protocol, None, shared=False).provider == provider


def reveal(credential: Credential) -> str:
    return keyring.cipher().decrypt(credential.sealed_secret).decode()


def mark_credential(credential: Credential, status: Credential.Status) -> None:
    """Note what the provider said of this credential, unless it has been replaced since."""
    same = Credential.objects.of(credential.guild_id).filter(
        pk=credential.pk, set_at=credential.set_at
    )
    same.update(status=status)
