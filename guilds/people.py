"""Users, their membership of guilds, and the links by which they get in."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from costledger import clock
from costledger.errors import Invalid, NotFound, Refusal
from guilds.access import Standing, standings
from guilds.changes import audit, locked
from guilds.keys import digest
from guilds.models import HOUSE, Invitation, Member, Role

INVITATION_LIFETIME = timedelta(days=7)
MEMBER_ROLES = [Role.MODERATOR, Role.ADMIN]


def password_link(user: User, base_url: str) -> str:
    """Works once, for three days."""
    user_id = urlsafe_base64_encode(str(user.pk).encode())
    return base_url + reverse(
        "set-password", args=[user_id, default_token_generator.make_token(user)]
    )


def ensure_user(username: str, actor: str, *, operator: bool = False) -> User:
    """A new user has no password until they follow a `password_link`."""
    with locked(HOUSE):
        user = User.objects.filter(username__iexact=username).first()
        if user is None:
            user = User(username=username)
            user.set_unusable_password()
            try:
                user.full_clean()
            except ValidationError as error:
                raise Invalid(" ".join(error.messages)) from None
        if operator and not user.is_superuser:
            user.is_superuser = user.is_staff = True
            audit(HOUSE, actor, "operator.added", user=username)
        user.save()
    return user


def check_name_is_free(username: str, user: User) -> None:
    """Sign-in ignores case, so with both Alice and alice neither could get in."""
    if other := User.objects.filter(username__iexact=username).exclude(pk=user.pk).first():
        raise Invalid(f"A user named {other.username} exists.")


def check_an_operator_remains(leaving: User) -> None:
    """Call in the transaction that makes the change, which then keeps the lock."""
    with locked(HOUSE):
        if list(User.objects.filter(is_superuser=True, is_active=True)[:2]) == [leaving]:
            raise Invalid(f"{leaving.username} is the only operator. Make another one first.")


def welcome_first_operator(base_url: str) -> str:
    """Until an operator has a password, each start prints a link with which to choose one."""
    operators = list(User.objects.filter(is_superuser=True).order_by("pk"))
    if any(operator.has_usable_password() or operator.last_login for operator in operators):
        return ""
    if not operators and User.objects.filter(username__iexact="operator").exists():
        return "There is no operator. Make one with `costledger user NAME --operator`."
    first = operators[0] if operators else ensure_user("operator", "first start", operator=True)
    return (
        f"To sign in as {first.username}, choose a password at\n  {password_link(first, base_url)}"
    )


def set_member(guild_id: str, user: User, role: str | None, actor: str) -> None:
    """Give a user a role, or with None remove them."""
    if guild_id == HOUSE or role not in (*MEMBER_ROLES, None):
        raise Invalid("A guild's member is a moderator or an admin.")
    with locked(guild_id):
        member = Member.objects.of(guild_id).filter(user=user)
        if role is None:
            member.delete()
            audit(guild_id, actor, "member.removed", user=user.username)
        else:
            member.update_or_create(guild_id=guild_id, user=user, defaults={"role": role})
            audit(guild_id, actor, "member.set", user=user.username, role=role)


def invite(guild_id: str, role: str, actor: str) -> str:
    """Return the token of a link that admits one person."""
    if role not in MEMBER_ROLES:
        raise Invalid("An invitation is for a moderator or an admin.")
    token = secrets.token_urlsafe(24)
    with locked(guild_id):
        Invitation(
            guild_id=guild_id,
            digest=digest(token),
            role=role,
            created_by=actor,
            expires_at=clock.now() + INVITATION_LIFETIME,
        ).save()
        audit(guild_id, actor, "invitation.created", role=role)
    return token


def withdraw_invitation(guild_id: str, invitation_id: int, actor: str) -> None:
    with locked(guild_id):
        invitation = Invitation.objects.of(guild_id).filter(pk=invitation_id).first()
        if invitation is None:
            raise NotFound("That invitation was used or withdrawn already.")
        facts = {"role": invitation.role, "madeBy": invitation.created_by}
        invitation.delete()
        audit(guild_id, actor, "invitation.withdrawn", **facts)


def open_invitations(guild_id: str) -> list[tuple[Invitation, Standing]]:
    """Each with the standing of its maker, without which it admits nobody."""
    found = list(Invitation.objects.of(guild_id).filter(expires_at__gt=clock.now()).order_by("pk"))
    makers = _standings_by_name(guild_id, {each.created_by for each in found})
    return [(each, makers.get(each.created_by, Standing.GONE)) for each in found]


def _standings_by_name(guild_id: str, names: set[str]) -> dict[str, Standing]:
    found = standings(guild_id, User.objects.filter(username__in=names))
    return {user.username: standing for user, standing in found.items()}


def find_invitation(token: str) -> Invitation:
    """An invitation lasts only as long as its maker's role, or they could let themselves back in."""
    live = Invitation.across_guilds.filter(expires_at__gt=clock.now(), guild__deleting=False)
    if invitation := live.select_related("guild").filter(digest=digest(token)).first():
        maker = invitation.created_by
        standing = _standings_by_name(invitation.guild_id, {maker}).get(maker)
        if standing == Standing.ADMIN:
            return invitation
        if standing == Standing.UNCONFIRMED:
            detail = (
                f"Discord has not confirmed that {maker} is still an admin. Try again in a "
                "minute. If that does not help, ask them to sign in again."
            )
            raise Refusal("discord_unavailable", detail, 503)
    raise NotFound("This invitation has been used, withdrawn or left too long.")


def accept_invitation(token: str, user: User) -> Invitation:
    """A new user is saved only if the invitation holds. It never lowers a member's role."""
    with locked(find_invitation(token).guild_id):
        invitation = find_invitation(token)
        if user.username == invitation.created_by:
            raise Invalid("This invitation is your own. Send it to someone else.")
        if user.pk is None:
            check_name_is_free(user.username, user)
            user.save()
        members = Member.objects.of(invitation.guild_id)
        if not members.filter(user=user, role=Role.ADMIN).exists():
            set_member(invitation.guild_id, user, invitation.role, user.username)
        Invitation.objects.of(invitation.guild_id).filter(pk=invitation.pk).delete()
    return invitation
