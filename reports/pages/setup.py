"""The lasting place for each provider's base URL and snippets, and for the optional pages."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse

from attempts.intake.sdk_settings import gateway_url, preset_name
from attempts.protocols import PROTOCOLS
from guilds import providers
from guilds.access import Permission, Principal
from guilds.models import Provider
from guilds.pages.views import done, guild_page, show
from guilds.preset_hints import hints_for
from reports.pages import snippets
from reports.pages.optional import optional_pages, turn_on_only

KEY_VARIABLE = "$COSTLEDGER_KEY"


class Route(NamedTuple):
    """How to call one provider through the gateway."""

    provider: Provider
    base_url: str
    settings: str
    advice: str
    model: str
    curl: str


def _quoted(value: str) -> str:
    return f'"{value}"' if value == KEY_VARIABLE else shlex.quote(value)


def routes(request: HttpRequest, guild_id: str) -> Iterator[Route]:
    server_url, with_default = snippets.server_url(request), set[str]()
    for credential in providers.ranked_credentials(guild_id):
        provider = credential.provider
        protocol, model = PROTOCOLS[provider.protocol], snippets.model_to_try(guild_id, provider)
        url = gateway_url(server_url, provider, provider.protocol not in with_default)
        with_default.add(provider.protocol)
        base_url = url + protocol.base_path
        values = protocol.sdk_settings(url, KEY_VARIABLE, preset_name(provider))
        settings = "\n".join(f"export {name}={_quoted(value)}" for name, value in values.items())
        yield Route(
            provider,
            base_url,
            settings,
            hints_for(preset_name(provider)).afterwards.format(provider=provider.name),
            model,
            snippets.curl_line(url, KEY_VARIABLE, provider, model),
        )


@guild_page("setup", Permission.MANAGE)
def setup(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id = principal.guild.id
    if request.method == "POST":
        turn_on_only(guild_id, request.POST.getlist("page"), principal.actor)
        return done(request, "The choice of pages is saved.")
    return show(
        request,
        "reports/setup",
        routes=list(routes(request, guild_id)),
        server_url=snippets.server_url(request),
        pages=optional_pages(guild_id),
    )
