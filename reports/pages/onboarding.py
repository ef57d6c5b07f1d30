"""A new guild's way to its first call."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from attempts.ledger.models import Total
from attempts.ledger.queries import attempts_in, read_attempts
from attempts.protocols import PROTOCOLS
from attempts.values.completion import AUTHENTICATION_FAILED, NEVER_CONNECTED
from costledger import wire
from guilds import providers
from guilds.access import Permission, Principal
from guilds.models import ApiKey, Attachment, Guild, Role
from guilds.pages.views import guild_page, show
from reports.pages import snippets


def first_steps(request: HttpRequest, guild: Guild) -> dict[str, Any]:
    credential = providers.ranked_credentials(guild.id).first()
    keys = ApiKey.objects.of(guild.id).filter(revoked_at=None).exclude(role=Role.MODERATOR)
    if not (credential and (keys.exists() or Attachment.objects.of(guild.id).exists())):
        return {}
    provider, url = credential.provider, snippets.server_url(request)
    protocol, model = PROTOCOLS[provider.protocol], snippets.model_to_try(guild.id, provider)
    return {
        "provider": provider,
        "sdk_base_url": url + protocol.base_path,
        "model": model,
        "curl": snippets.curl_line(url, "$COSTLEDGER_KEY", provider, model),
    }


@guild_page("usage", Permission.MANAGE)
def first_call(request: HttpRequest, principal: Principal) -> HttpResponse:
    """The notice that a waiting page asks for: how the latest call ended, of one key or of any."""
    totals = Total.objects.of(principal.guild.id)
    if "key" in request.GET:
        totals = totals.filter(key=wire.convert(request.GET["key"], wire.Name, "key"))
    ended = attempts_in(principal.guild.id, totals).filter(completed_at__isnull=False)
    attempt = next(iter(read_attempts(ended.order_by("-started_at")[:1])), None)
    return show(
        request,
        "parts/first_call",
        attempt=attempt,
        was_rejected=attempt and attempt.error == AUTHENTICATION_FAILED,
        was_unreachable=attempt and attempt.error == NEVER_CONNECTED,
    )
