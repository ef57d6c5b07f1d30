"""A guild's models and GPU prices, and the operator's terms for receipts."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from attempts.hosting.models import Hosting
from costledger import wire
from costledger.wire import Body, Currency, Label, ModelName
from guilds.access import Permission, Principal
from guilds.changes import audit, locked
from guilds.models import HOUSE
from pricing.rates.names import Names, check_guilds_currency

GpuPrice = Annotated[
    str,
    wire.matching(r"[0-9]{1,3}(\.[0-9]{1,6})?|1000(\.0{1,6})?", "a decimal string from 0 to 1000"),
]
Gpus = Annotated[int, Meta(ge=1, le=1024)]
Share = Annotated[
    str, wire.matching(r"0(\.[0-9]{1,6})?|1(\.0{1,6})?", "a decimal string from 0 to 1")
]


class CostSettings(Body):
    teacher_model: ModelName | None = None
    teacher_provider: Label | None = None
    fallback_model: ModelName | None = None
    fallback_provider: Label | None = None
    currency: Currency | None = None
    endpoint_per_hour: GpuPrice | None = None
    job_per_hour: GpuPrice | None = None
    gpus: Gpus = 1
    headline: Literal["per_token", "gpu_hours"] = "per_token"
    prices_confirmed: bool = False

    def __post_init__(self) -> None:
        self.currency = self.currency and self.currency.upper()


class ReceiptTerms(Body):
    take_rate: Share = "0.25"
    min_audits: Annotated[int, Meta(ge=1, le=1_000_000)] = 30
    reasoning_tokens: Annotated[int, Meta(ge=0, le=1_000_000)] = 300


def hosting_of(guild_id: str) -> Hosting:
    return Hosting.objects.of(guild_id).first() or Hosting(guild_id=guild_id)


def cost_settings(guild_id: str) -> CostSettings:
    return msgspec.convert(hosting_of(guild_id).settings, CostSettings)


def receipt_terms(guild_id: str) -> ReceiptTerms:
    """The guild's own terms, over the house's."""
    return msgspec.convert(hosting_of(HOUSE).terms | hosting_of(guild_id).terms, ReceiptTerms)


def change_settings(principal: Principal, changes: wire.Changes[CostSettings]) -> CostSettings:
    principal.require(Permission.MANAGE)
    guild_id, given = principal.guild.id, changes.as_json()
    if (currency := changes.values.currency) and currency != cost_settings(guild_id).currency:
        check_guilds_currency(guild_id, currency)
    names = Names(guild_id)
    for field in ("teacherProvider", "fallbackProvider"):
        if given.get(field):
            given[field] = names.provider_meant(given[field])
    _change(guild_id, "settings", given, principal.actor)
    return cost_settings(guild_id)


def change_terms(principal: Principal, changes: wire.Changes[ReceiptTerms]) -> ReceiptTerms:
    principal.require_operator("the terms of receipts")
    _change(principal.guild.id, "terms", changes.as_json(), principal.actor)
    return receipt_terms(principal.guild.id)


def _change(guild_id: str, column: str, given: dict[str, Any], actor: str) -> None:
    with locked(guild_id):
        hosting = hosting_of(guild_id)
        before = getattr(hosting, column)
        if before | given != before:
            setattr(hosting, column, before | given)
            hosting.save()
            replaced = {name: before[name] for name in given if name in before}
            audit(guild_id, actor, f"cost_{column}.changed", **given, before=replaced)
