"""A new guild's way to its first priced call."""

import json
import shlex
from typing import Any

from django.http import HttpRequest

from attempts.intake.credential_check import minimal_call
from attempts.protocols import PROTOCOLS
from attempts.protocols.base import Protocol
from attempts.protocols.jev import JEV
from guilds.models import ApiKey, Attachment, Credential, Guild, Role
from pricing.rates.book import latest_rates


def curl_line(base_url: str, key: str, protocol: Protocol, model: str, provider: str = "") -> str:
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
    first_rate = latest_rates(guild.id).first()
    keys = ApiKey.objects.of(guild.id).filter(revoked_at=None).exclude(role=Role.MODERATOR)
    protocol = PROTOCOLS[credential.provider.protocol] if credential else JEV
    model = first_rate.model if first_rate else protocol.default_model or "MODEL"
    base_url = request.build_absolute_uri("/").rstrip("/")
    provider = credential.provider.name if credential else ""
    return {
        "credential": credential,
        "rate": first_rate,
        "has_key": keys.exists() or Attachment.objects.of(guild.id).exists(),
        "sdk_base_url": base_url + protocol.base_path,
        "snippet": curl_line(base_url, "$COSTLEDGER_KEY", protocol, model, provider),
    }
