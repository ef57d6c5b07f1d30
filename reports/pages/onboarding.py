"""A new guild's way to its first call."""

from typing import NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from attempts.ledger.models import Total
from attempts.ledger.queries import attempts_in, read_attempts
from attempts.values.completion import AUTHENTICATION_FAILED, NEVER_CONNECTED
from costledger import wire
from guilds.access import Permission, Principal
from guilds.models import ApiKey, Attachment, Guild, Role
from guilds.pages.views import guild_page, show
from reports.pages.setup import Route, routes


class FirstSteps(NamedTuple):
    route: Route | None  # Once the guild has a provider and a key to call it with.


def first_steps(request: HttpRequest, guild: Guild) -> FirstSteps | None:
    """None once a call has succeeded."""
    if _real_calls(guild.id).filter(outcome="success").exists():
        return None
    keys = ApiKey.objects.of(guild.id).filter(revoked_at=None).exclude(role=Role.MODERATOR)
    has_key = keys.exists() or Attachment.objects.of(guild.id).exists()
    return FirstSteps(next(routes(request, guild.id), None) if has_key else None)


def _real_calls(guild_id: str) -> QuerySet[Total]:
    """Testing a credential does not show that a bot can call."""
    return (
        Total.objects.of(guild_id).filter(attempts__gt=0).exclude(purpose="credential_validation")
    )


@guild_page("usage", Permission.MANAGE)
def first_call(request: HttpRequest, principal: Principal) -> HttpResponse:
    """The notice that a waiting page asks for: how the latest call ended, of one key or of any."""
    totals = _real_calls(principal.guild.id)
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
