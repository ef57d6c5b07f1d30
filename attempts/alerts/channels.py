"""Where a guild's alerts go, and how one is sent."""

import asyncio
import html
import re
import smtplib
import ssl
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import httpx
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.core.validators import validate_email

from attempts.alerts.models import AlertChannel
from costledger import keyring
from costledger.errors import Invalid
from guilds.changes import audit, locked

WEBHOOK_DEADLINE_SECONDS = 5
MAIL_DEADLINE_SECONDS = 60  # With the wait for a thread.
NO_LINK_PREVIEWS = 4  # Discord's flag SUPPRESS_EMBEDS.
Kind = AlertChannel.Kind

_mail_threads = ThreadPoolExecutor(max_workers=8, thread_name_prefix="mail")


class Undelivered(Exception):
    def __init__(self, *, for_good: bool = False, wait_seconds: int = 0) -> None:
        self.for_good, self.wait_seconds = for_good, wait_seconds


def _allowed_webhook(address: str) -> httpx.URL:
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    allowed = [origin.rstrip("/") for origin in settings.WEBHOOK_ORIGINS]
    if url.userinfo or f"{url.scheme}://{url.netloc.decode()}" not in allowed:
        raise Invalid(f"A webhook must be at {' or '.join(allowed)}.", "webhook_not_allowed")
    return url


def set_channel(guild_id: str, kind: str, address: str, actor: str) -> None:
    if kind == Kind.WEBHOOK:
        label = _allowed_webhook(address).host
    elif not settings.SENDS_EMAIL:
        raise Invalid("This server cannot send email. The operator sets COSTLEDGER_EMAIL_URL.")
    else:
        try:
            validate_email(label := address)
        except ValidationError:
            raise Invalid("That is not an email address.") from None
    sealed = keyring.cipher().encrypt(address.encode()).decode()
    fields = {"sealed_address": sealed, "label": label[:254], "gone": False}
    with locked(guild_id):
        AlertChannel.objects.of(guild_id).update_or_create(
            guild_id=guild_id, kind=kind, defaults=fields
        )
        audit(guild_id, actor, "alert_channel.set", kind=kind, to=label)


def remove_channel(guild_id: str, kind: str, actor: str) -> None:
    with locked(guild_id):
        if AlertChannel.objects.of(guild_id).filter(kind=kind).delete()[0]:
            audit(guild_id, actor, "alert_channel.removed", kind=kind)


async def send(channel: AlertChannel, guild_name: str, message: str) -> None:
    address = keyring.cipher().decrypt(channel.sealed_address).decode()
    if channel.kind == Kind.WEBHOOK:
        await _post(address, f"{guild_name}: {message}")
    else:
        await _mail(address, f"costledger alert for {guild_name}", message)


async def _mail(address: str, subject: str, message: str) -> None:
    sending = _mail_threads.submit(send_mail, subject, message, None, [address])
    try:
        await asyncio.wait_for(asyncio.wrap_future(sending), MAIL_DEADLINE_SECONDS)
    except (smtplib.SMTPException, OSError):  # A timeout is an OSError too.
        raise Undelivered from None


async def _post(address: str, text: str) -> None:
    try:
        url = _allowed_webhook(address)  # The operator may have narrowed the list since.
    except Invalid:
        raise Undelivered(for_good=True) from None
    url, body = _webhook_request(url, text)
    try:
        async with (
            # Of the whole exchange: httpx's own timeouts start again with each byte.
            asyncio.timeout(WEBHOOK_DEADLINE_SECONDS),
            httpx.AsyncClient(verify=_tls_context(), timeout=None) as client,
            client.stream("POST", url, json=body) as response,
        ):
            if not response.is_success:
                asked = response.headers.get("retry-after", "")
                raise Undelivered(
                    for_good=response.status_code in (401, 403, 404, 410),
                    wait_seconds=int(asked) if re.fullmatch("[0-9]{1,4}", asked) else 0,
                )
    except (httpx.HTTPError, OSError):
        raise Undelivered from None


def _webhook_request(url: httpx.URL, text: str) -> tuple[httpx.URL, dict[str, Any]]:
    """The text is escaped, so that it can neither mention anyone nor be read as markup."""
    if "/webhooks/" in url.path:  # Discord. Without `wait`, it answers 204 even on failure.
        plain = re.sub(r"([\\*_~`|>#\[\]<@])", r"\\\1", text)
        body = {"content": plain, "allowed_mentions": {"parse": []}, "flags": NO_LINK_PREVIEWS}
        return url.copy_set_param("wait", "true"), body
    for_slack = html.escape(text, quote=False)
    return url, {"text": for_slack, "mrkdwn": False, "unfurl_links": False}


@cache
def _tls_context() -> ssl.SSLContext:
    """Shared, because loading the certificates takes longer than sending an alert."""
    return httpx.create_ssl_context()
