"""A first call, as a line to paste into a shell."""

import json
import shlex

from django.http import HttpRequest

from attempts.intake.credential_check import minimal_request
from attempts.protocols import PROTOCOLS
from guilds.models import Provider
from pricing.rates.book import latest_rates

PLACEHOLDER_MODEL = "MODEL"
PLACEHOLDER_DEPLOYMENT = "DEPLOYMENT"
_CHEAP_MODELS = {
    "openai": "gpt-4o-mini",
    "anthropic": "claude-haiku-4-5",
    "gemini": "gemini-3.5-flash-lite",
    "vertex": "gemini-3.5-flash-lite",
    "bedrock": "us.amazon.nova-micro-v1:0",
    "voyage": "voyage-3.5-lite",
    "openrouter": "openai/gpt-4o-mini",
}


def server_url(request: HttpRequest) -> str:
    return request.build_absolute_uri("/").rstrip("/")


def model_to_try(guild_id: str, provider: Provider) -> str:
    if known := _CHEAP_MODELS.get(provider.preset) or PROTOCOLS[provider.protocol].default_model:
        return known
    if provider.protocol == "azure":  # Its calls name a deployment, which a rate need not.
        return min(provider.aliases, default=PLACEHOLDER_DEPLOYMENT)
    rate = latest_rates(guild_id).first()
    return rate.model if rate else PLACEHOLDER_MODEL


def curl_line(gateway_url: str, key: str, provider: Provider, model: str) -> str:
    """`key` is one of ours, or a variable for the shell to expand."""
    path, body = minimal_request(provider, model)
    return (
        f"curl -i {shlex.quote(gateway_url + path)} \\\n"
        f'  -H "Authorization: Bearer {key}" \\\n'
        f"  -H 'Content-Type: application/json' \\\n"
        f"  -d {shlex.quote(json.dumps(body))}"
    )
