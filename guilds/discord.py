"""Sign-in by Discord, and roles taken from a user's permissions there. Any doubt means no role."""

from datetime import timedelta
from math import ceil
from typing import Any, NamedTuple

import httpx
import msgspec
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.discord.provider import DiscordProvider
from allauth.socialaccount.providers.discord.views import DiscordOAuth2Adapter
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.utils import generate_unique_username
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.template.defaultfilters import pluralize

from costledger import clock, keyring
from costledger.errors import Refusal
from guilds.models import DiscordLink, Role

RECHECK = timedelta(minutes=3)
RECHECK_AFTER_FAILURE = timedelta(seconds=20)
LONGEST_WAIT = timedelta(days=1)
Trouble = DiscordLink.Trouble

# Administrator and Manage Server.
_ADMIN_BITS = 1 << 3 | 1 << 5
# Kick Members, Ban Members, Manage Messages and Moderate Members.
_MODERATOR_BITS = 1 << 1 | 1 << 2 | 1 << 13 | 1 << 40


class _Guild(msgspec.Struct):
    id: str
    owner: bool = False
    permissions: int = 0

    @property
    def role(self) -> str | None:
        if self.owner or self.permissions & _ADMIN_BITS:
            return Role.ADMIN.value
        return Role.MODERATOR.value if self.permissions & _MODERATOR_BITS else None


def _get(path: str, token: str) -> bytes:
    # A path with no version means v6, whose permissions stop at 31 bits.
    headers = {"Authorization": f"Bearer {token}", "User-Agent": "DiscordBot (costledger, 1)"}
    response = httpx.get(f"{settings.DISCORD_URL}/api/v10{path}", headers=headers, timeout=5)
    return response.raise_for_status().content


class Unconfirmed(Refusal):
    """Discord has not said what the user may do."""

    def __init__(self, link: DiscordLink) -> None:
        if link.trouble == Trouble.EXPIRED:
            detail = "Your sign-in with Discord has run out, so it cannot confirm your rights."
            super().__init__("discord_expired", detail, 401)
            return
        self.retry_after_seconds = max(1, ceil((link.recheck_at - clock.now()).total_seconds()))
        cause = "asked us to wait" if link.trouble == Trouble.LIMITED else "did not answer"
        wait = f"{self.retry_after_seconds:,} second{pluralize(self.retry_after_seconds)}"
        detail = f"Discord {cause}, so your rights are not confirmed. Try again in {wait}."
        super().__init__("discord_unavailable", detail, 503)


class Rights(NamedTuple):
    last_confirmed: dict[str, str]  # A role for each guild.
    doubt: Unconfirmed | None = None

    @property
    def roles(self) -> dict[str, str]:
        return {} if self.doubt else self.last_confirmed


def discord_rights(user: User) -> Rights:
    link = DiscordLink.objects.filter(user=user).first() if settings.DISCORD_APP else None
    if link is None:
        return Rights({})
    if link.trouble != Trouble.EXPIRED and link.recheck_at <= clock.now():
        _recheck(link)
        link.refresh_from_db()
    return Rights(link.roles, Unconfirmed(link) if link.trouble else None)


def _recheck(link: DiscordLink) -> None:
    same = DiscordLink.objects.filter(pk=link.pk, sealed_token=link.sealed_token)
    try:
        # One page is all: nobody can join more than the 200 guilds that it holds.
        body = _get("/users/@me/guilds", keyring.cipher().decrypt(link.sealed_token).decode())
        guilds = msgspec.json.decode(body, type=list[_Guild], strict=False)
    except (httpx.HTTPError, msgspec.DecodeError) as error:
        trouble, wait = _trouble_of(error)
        # Of two tabs that ask at once, Discord answers one and limits the other. The answer wins.
        unchanged = same.filter(recheck_at=link.recheck_at)
        unchanged.update(trouble=trouble, recheck_at=clock.now() + wait)
    else:
        roles = {guild.id: role for guild in guilds if (role := guild.role)}
        same.update(roles=roles, trouble="", recheck_at=clock.now() + RECHECK)


def _trouble_of(error: Exception) -> tuple[str, timedelta]:
    if not isinstance(error, httpx.HTTPStatusError):
        return Trouble.UNREACHABLE, RECHECK_AFTER_FAILURE
    troubles = {401: Trouble.EXPIRED, 429: Trouble.LIMITED}
    return troubles.get(error.response.status_code, Trouble.UNREACHABLE), _wait_of(error.response)


def _wait_of(response: httpx.Response) -> timedelta:
    try:
        asked = response.headers.get("Retry-After") or response.json()["retry_after"]
        return min(timedelta(seconds=max(float(asked), 1)), LONGEST_WAIT)
    except (ValueError, LookupError, TypeError, OverflowError):
        return RECHECK_AFTER_FAILURE


def remember_token(user: User, sociallogin: Any = None, **_: Any) -> None:
    if sociallogin:
        sealed = keyring.cipher().encrypt(sociallogin.token.token.encode()).decode()
        fields = {"sealed_token": sealed, "roles": {}, "trouble": "", "recheck_at": clock.now()}
        DiscordLink.objects.update_or_create(user=user, defaults=fields)


class OAuthAdapter(DiscordOAuth2Adapter):
    @property
    def authorize_url(self) -> str:
        return f"{settings.DISCORD_URL}/oauth2/authorize"

    @property
    def access_token_url(self) -> str:
        return f"{settings.DISCORD_URL}/api/v10/oauth2/token"

    def complete_login(self, request: HttpRequest, app: Any, token: Any, **kwargs: Any) -> Any:
        """allauth's own would take an error's body for a profile."""
        try:
            profile = msgspec.json.decode(_get("/users/@me", token.token))
        except (httpx.HTTPError, msgspec.DecodeError):
            raise OAuth2Error("Discord gave no profile.") from None
        return self.get_provider().sociallogin_from_response(request, profile)


class Provider(DiscordProvider):
    oauth2_adapter_class = OAuthAdapter

    def extract_email_addresses(self, data: Any) -> list[Any]:
        return []

    def extract_common_fields(self, data: Any) -> dict[str, str]:
        return {"username": data.get("username")}


class SocialAccountAdapter(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        """A new user can see nothing until Discord or an invitation gives them a role."""
        return True

    def populate_user(self, request: HttpRequest, sociallogin: Any, data: dict[str, Any]) -> User:
        user = super().populate_user(request, sociallogin, data)
        if User.objects.filter(username__iexact=user.username).exists():
            user.username = generate_unique_username([f"{user.username}-discord"])
        return user
