"""Sign-in by Discord, and roles taken from a user's permissions there. Any doubt means no role."""

from datetime import timedelta
from typing import Any

import httpx
import msgspec
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.discord.provider import DiscordProvider
from allauth.socialaccount.providers.discord.views import DiscordOAuth2Adapter
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest

from costledger import clock, keyring
from guilds.models import DiscordLink, Role

RECHECK = timedelta(minutes=3)
RECHECK_AFTER_FAILURE = timedelta(seconds=20)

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


def discord_roles(user: User) -> dict[str, str]:
    link = DiscordLink.objects.filter(user=user).first() if settings.DISCORD_APP else None
    if link is None:
        return {}
    if link.recheck_at > clock.now():
        return link.roles
    unchanged = DiscordLink.objects.filter(pk=link.pk, recheck_at=link.recheck_at)
    try:
        # One page is all: nobody can join more than the 200 guilds that it holds.
        body = _get("/users/@me/guilds", keyring.cipher().decrypt(link.sealed_token).decode())
        guilds = msgspec.json.decode(body, type=list[_Guild], strict=False)
    except (httpx.HTTPError, msgspec.DecodeError) as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 401:
            unchanged.delete()  # Expired or revoked. Signing in again brings a new token.
        unchanged.update(roles={}, recheck_at=clock.now() + RECHECK_AFTER_FAILURE)
        return {}
    roles = {guild.id: role for guild in guilds if (role := guild.role)}
    unchanged.update(roles=roles, recheck_at=clock.now() + RECHECK)
    return roles


def remember_token(user: User, sociallogin: Any = None, **_: Any) -> None:
    if sociallogin:
        sealed = keyring.cipher().encrypt(sociallogin.token.token.encode()).decode()
        fields = {"sealed_token": sealed, "roles": {}, "recheck_at": clock.now()}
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
