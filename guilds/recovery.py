"""A user's email address, and the link that it gets when they forget their password."""

import logging
from datetime import timedelta

from django.contrib.auth.models import User
from django.core import signing
from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.core.validators import validate_email
from django.db.models import Q
from django.urls import reverse

from costledger.errors import Invalid, Refusal
from guilds.changes import audit, locked
from guilds.models import HOUSE
from guilds.people import password_link

logger = logging.getLogger(__name__)

CONFIRMATION_LIFETIME = timedelta(days=3)
MAX_EMAIL_LENGTH = 254


def check_email(email: str) -> None:
    try:
        validate_email(email if len(email) <= MAX_EMAIL_LENGTH else "")
    except ValidationError:
        raise Invalid(f"{email[:80]!r} is not an email address.") from None


def set_email(user: User, email: str, actor: str) -> None:
    """An empty one forgets the address."""
    with locked(HOUSE):
        if email != user.email:
            user.email = email
            user.save(update_fields=["email"])
            audit(HOUSE, actor, f"user.email_{'set' if email else 'removed'}", user=user.username)


def _salt(user: User) -> str:
    return f"email {user.pk} {user.password}"  # So a new password voids the link.


def ask_to_confirm(user: User, email: str, base_url: str) -> None:
    """Unconfirmed, a mistyped address would hand the account to whoever has it."""
    link = base_url + reverse("confirm-email", args=[signing.dumps(email, salt=_salt(user))])
    text = f"To let this address reset the password of {user.username}, open this within 3 days:"
    if not _send(email, "Confirm your address", f"{text}\n\n{link}"):
        raise Refusal("email_unavailable", "The mail server did not take the message.", 503)


def confirm_email(user: User, token: str) -> None:
    try:
        email = signing.loads(token, salt=_salt(user), max_age=CONFIRMATION_LIFETIME)
    except signing.BadSignature:
        raise Invalid(f"This link is too old, or is not for {user.username}.") from None
    set_email(user, email, user.username)


def resettable_users(name_or_email: str) -> list[User]:
    named = Q(username__iexact=name_or_email) | Q(email__iexact=name_or_email)
    return list(User.objects.filter(named, is_active=True).exclude(email=""))


def send_password_link(user: User, base_url: str) -> None:
    """A failure is only logged: to report it would tell a stranger that the user exists."""
    text = f"To choose a new password for {user.username}, open this within 3 days:"
    _send(user.email, "Choose a new password", f"{text}\n\n{password_link(user, base_url)}")


def _send(email: str, subject: str, text: str) -> bool:
    body = f"{text}\n\nIf you did not ask for this, ignore it.\n"
    try:
        send_mail(f"costledger: {subject}", body, None, [email])
    except OSError as error:
        logger.warning("An email was not sent.", extra={"error": type(error).__name__})
        return False
    return True
