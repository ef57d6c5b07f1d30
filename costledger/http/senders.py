"""Whose share a request draws on. This grants nothing: each view checks the request itself."""

import asyncio
import hashlib
import time
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY, get_user_model
from django.db import close_old_connections
from django.http import HttpRequest
from django.utils.module_loading import import_string

from costledger.errors import Refusal, Unauthenticated
from costledger.http.threads import FairThreads, Lane, Work

STRANGERS = "@strangers"
REMEMBER_SECONDS = 60
MAX_REMEMBERED = 50_000
# Two lanes, because checking a login may wait for Discord.
_KEY_LOOKUPS, _LOGIN_LOOKUPS = Lane("@keys", Work.READ), Lane("@logins", Work.READ)


class Senders:
    """The address alone would let anyone use up the share of any guild, by naming it."""

    def __init__(self, threads: FairThreads) -> None:
        self._threads = threads
        self._owners: dict[tuple[bytes, str], asyncio.Task[str]] = {}
        self._forget_at = 0.0

    async def owner_of(self, request: HttpRequest, guild_id: str, *, takes_keys: bool) -> str:
        """Raises `Unauthenticated` unless the request has a valid key or login."""
        if takes_keys and (secret := request.META.get("HTTP_AUTHORIZATION")) is not None:
            lane, look_up = _KEY_LOOKUPS, _owner_of_key
        elif secret := request.COOKIES.get(settings.SESSION_COOKIE_NAME):
            lane, look_up = _LOGIN_LOOKUPS, _owner_of_login
        else:
            raise Unauthenticated
        owners = self._remembered()
        sender = hashlib.sha256(f"{lane.owner} {secret}".encode()).digest(), guild_id
        if sender not in owners:
            lookup = self._threads.run(lane, look_up, request, guild_id)
            owners[sender] = asyncio.create_task(lookup)
        try:
            return await asyncio.shield(owners[sender])
        except Exception:
            owners.pop(sender, None)
            raise

    def _remembered(self) -> dict[tuple[bytes, str], asyncio.Task[str]]:
        if time.monotonic() > self._forget_at or len(self._owners) > MAX_REMEMBERED:
            self._owners, self._forget_at = {}, time.monotonic() + REMEMBER_SECONDS
        return self._owners


def _owner_of_key(request: HttpRequest, guild_id: str) -> str:
    close_old_connections()
    _, key = import_string(settings.KEY_AUTHENTICATION)().authenticate(request)
    return guild_id if _is_admitted(settings.PRINCIPAL_FOR_KEY, key, guild_id) else key.guild_id


def _owner_of_login(request: HttpRequest, guild_id: str) -> str:
    """Not through Django's `get_user`, which may change the session."""
    close_old_connections()
    session_key = request.COOKIES[settings.SESSION_COOKIE_NAME]
    user_id = import_module(settings.SESSION_ENGINE).SessionStore(session_key).get(SESSION_KEY)
    user = get_user_model().objects.filter(pk=user_id, is_active=True).first()
    if user is None:
        raise Unauthenticated
    is_member = guild_id and _is_admitted(settings.PRINCIPAL_FOR_USER, user, guild_id)
    return guild_id if is_member else f"@user {user.pk}"


def _is_admitted(principal_for: str, sender: Any, guild_id: str) -> bool:
    try:
        import_string(principal_for)(sender, guild_id)
    except Refusal:
        return False
    return True
