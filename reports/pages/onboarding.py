"""A new guild's way to its first priced call."""

import json
import shlex
from typing import Any

from django.http import HttpRequest

from attempts.intake.credential_check import minimal_call
from attempts.protocols.endpoints import JEV, OPENAI
from guilds.models import ApiKey, Attachment, Credential, Guild, Role
from pricing.rates.book import PriceSource


def curl_line(base_url: str, key: str, protocol: str, model: str, provider: str = "") -> str:
    call = minimal_call(protocol, model)
    url = f"{base_url}{provider and '/p/'}{provider}{call.endpoint.path}"
    body = json.dumps(json.loads(call.body))
    return (
        f"curl -i {shlex.quote(url)} \\\n"
        f'  -H "Authorization: Bearer {key}" \\\n'
        f"  -H 'Content-Type: application/json' \\\n"
        f"  -d {shlex.quote(body)}"
    )


def first_steps(request: HttpRequest, guild: Guild) -> dict[str, Any]:
    credential = Credential.objects.of(guild.id).select_related("provider").first()
    rates = PriceSource.of(guild.id).listing()
    keys = ApiKey.objects.of(guild.id).filter(revoked_at=None).exclude(role=Role.MODERATOR)
    protocol = credential.provider.protocol if credential else JEV
    model = rates[0].model if rates else "jev-latest" if protocol == JEV else "MODEL"
    base_url = request.build_absolute_uri("/").rstrip("/")
    provider = credential.provider.name if credential else ""
    return {
        "credential": credential,
        "rates": rates,
        "has_key": keys.exists() or Attachment.objects.of(guild.id).exists(),
        "sdk_base_url": base_url + ("/v1" if protocol == OPENAI else ""),
        "snippet": curl_line(base_url, "$COSTLEDGER_KEY", protocol, model, provider),
    }
