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

# For each service: its hosts, the path of a webhook there, and how to say so.
_WEBHOOK_SHAPES = [
    (
        r"(\w+\.)?discord(app)?\.com",
        r"/api(/v\d+)?/webhooks/\d+/[\w-]+/?",
        "Discord's are like https://discord.com/api/webhooks/ID/TOKEN. Copy one from the "
        "channel's settings, under Integrations.",
    ),
    (
        r"hooks\.slack(-gov)?\.com",
        r"/(services|triggers|workflows)(/[\w-]+){3,4}/?",
        "Slack's are like https://hooks.slack.com/services/TEAM/BOT/TOKEN.",
    ),
    (r".*", r"/.+", "It has no path."),
]

_mail_threads = ThreadPoolExecutor(max_workers=8, thread_name_prefix="mail")


class Undelivered(Exception):
    """`reason` is shown to the guild, so it quotes neither the address nor the server's reply."""

    def __init__(self, reason: str, *, for_good: bool = False, wait_seconds: int = 0) -> None:
        self.reason, self.for_good, self.wait_seconds = reason, for_good, wait_seconds


def _allowed_webhook(address: str) -> httpx.URL:
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    allowed = [origin.rstrip("/") for origin in settings.WEBHOOK_ORIGINS]
    if url.userinfo or f"{url.scheme}://{url.netloc.decode()}" not in allowed:
        raise Invalid(f"A webhook must be at {' or '.join(allowed)}.", "webhook_not_allowed")
    return url


def _checked_webhook(address: str) -> httpx.URL:
    """A link to a channel is at the same origin, and would swallow alerts without an error."""
    url = _allowed_webhook(address)
    path, hint = next(shape for host, *shape in _WEBHOOK_SHAPES if re.fullmatch(host, url.host))
    if not re.fullmatch(path, url.path):
        raise Invalid(f"That address is not a webhook. {hint}", "webhook_not_allowed")
    return url


def kind_of(address: str) -> str:
    return Kind.EMAIL if "@" in address and "://" not in address else Kind.WEBHOOK


def set_channel(guild_id: str, kind: str, address: str, actor: str) -> None:
    if kind == Kind.WEBHOOK:
        label = _checked_webhook(address).host
    elif not settings.SENDS_EMAIL:
        raise Invalid("This server cannot send email. The operator sets COSTLEDGER_EMAIL_URL.")
    else:
        try:
            validate_email(label := address)
        except ValidationError:
            raise Invalid("That is not an email address.") from None
    sealed = keyring.cipher().encrypt(address.encode()).decode()
    untried = {"gone": False, "tried_at": None, "failure": ""}
    fields = {"sealed_address": sealed, "label": label[:254], **untried}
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
    except smtplib.SMTPRecipientsRefused:
        raise Undelivered("The mail server refused this address.") from None
    except smtplib.SMTPResponseException as error:
        raise Undelivered(f"The mail server answered {error.smtp_code}.") from None
    except OSError:  # So are a timeout, and smtplib's other errors.
        raise Undelivered("The mail server could not be reached.") from None


async def _post(address: str, text: str) -> None:
    try:
        url = _allowed_webhook(address)  # The operator may have narrowed the list since.
    except Invalid:
        raise Undelivered("The operator no longer allows its host.", for_good=True) from None
    url, body = _webhook_request(url, text)
    try:
        async with (
            # Of the whole exchange: httpx's own timeouts start again with each byte.
            asyncio.timeout(WEBHOOK_DEADLINE_SECONDS),
            httpx.AsyncClient(verify=_tls_context(), timeout=None) as client,
            client.stream("POST", url, json=body) as response,
        ):
            if not response.is_success:
                raise _rejection(response)
    except TimeoutError:
        raise Undelivered(f"It gave no answer in {WEBHOOK_DEADLINE_SECONDS} seconds.") from None
    except (httpx.HTTPError, OSError):
        raise Undelivered("It could not be reached.") from None


def _rejection(response: httpx.Response) -> Undelivered:
    status, asked = response.status_code, response.headers.get("retry-after", "")
    answer = f"It answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if status in (401, 403, 404, 410):
        return Undelivered(f"{answer}: it was deleted, or its address is wrong.", for_good=True)
    wait_seconds = int(asked) if re.fullmatch("[0-9]{1,4}", asked) else 0
    return Undelivered(f"{answer}.", wait_seconds=wait_seconds)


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
