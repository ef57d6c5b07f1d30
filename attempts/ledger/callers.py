from collections import defaultdict
from typing import Any

from attempts.ledger.models import Total
from attempts.protocols import PROTOCOLS
from attempts.values.rows import Caller
from costledger import clock
from costledger.errors import Forbidden
from guilds.access import Principal
from guilds.models import HOUSE, Credential, Provider


def caller_for(principal: Principal, credential: Credential | None = None) -> Caller:
    """The operator pays for a service key's call, unless it uses the guild's own credential."""
    on_own_credential = credential is not None and credential.guild_id != HOUSE
    return Caller(
        principal.guild.id,
        principal.key_name,
        operator_paid=principal.is_service and not on_own_credential,
        is_admin=principal.may_manage,
    )


def endpoints_by_provider() -> dict[str | None, str]:
    """A caller's own call names no endpoint, but its provider's protocol may have one kind."""
    only = {name: each.only_kind for name, each in PROTOCOLS.items() if each.only_kind}
    providers = Provider.objects.filter(protocol__in=only).values_list("name", "protocol")
    return defaultdict(str, {name: only[protocol] for name, protocol in providers})


def protect_operator_spend(guild_id: str, **_: Any) -> None:
    """Deleting the guild and registering it again would otherwise reset its ceiling."""
    this_month = Total.objects.of(guild_id).filter(day__gte=clock.today().replace(day=1))
    if this_month.filter(operator_paid=True).exists():
        raise Forbidden(
            "The operator has paid for calls this month, and alone can delete this guild."
        )
