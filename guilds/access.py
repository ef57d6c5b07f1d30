"""Who is asking, and what they may do in a guild."""

import re
from dataclasses import dataclass
from enum import Enum

from django.contrib.auth.models import User
from django.db.models import QuerySet

from costledger.errors import Forbidden
from guilds.changes import no_such_guild
from guilds.discord import discord_roles
from guilds.models import HOUSE, ApiKey, Attachment, Guild, Member, Role


class Permission(Enum):
    CALL = "make or record calls"
    SUMMARY = "read totals and limits"
    VIEW = "read reports"
    VIEW_SCANS_AND_RECEIPTS = "read scans and receipts"
    MANAGE = "change this guild"


_GRANTS: dict[str, set[Permission]] = {
    Role.CLIENT: {Permission.CALL, Permission.VIEW_SCANS_AND_RECEIPTS},
    Role.SERVICE: {Permission.CALL, Permission.VIEW_SCANS_AND_RECEIPTS, Permission.SUMMARY},
    Role.MODERATOR: {Permission.SUMMARY, Permission.VIEW, Permission.VIEW_SCANS_AND_RECEIPTS},
    Role.ADMIN: set(Permission),
}
_POSSIBLE_ID = re.compile(r"[\w@-]{1,32}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Principal:
    guild: Guild
    role: str
    actor: str  # How the audit log names them.
    key_name: str = ""
    is_operator: bool = False

    @classmethod
    def operator(cls, guild_id: str, actor: str) -> "Principal":
        """For a command: whoever can run one has the database anyway."""
        if (guild := _live_guild(guild_id)) is None:
            raise no_such_guild(guild_id)
        return cls(guild, Role.ADMIN, actor, is_operator=True)

    def may(self, permission: Permission) -> bool:
        return permission in _GRANTS[self.role]

    def require(self, permission: Permission) -> None:
        if not self.may(permission):
            raise Forbidden(f"The {self.role} role may not {permission.value}.")

    def require_operator(self, subject: object) -> None:
        if not self.is_operator:
            raise Forbidden(f"Only an operator sets {subject}.")

    @property
    def may_manage(self) -> bool:
        return self.may(Permission.MANAGE)

    @property
    def is_service(self) -> bool:
        return self.role == Role.SERVICE


def _live_guild(guild_id: str) -> Guild | None:
    if not _POSSIBLE_ID.fullmatch(guild_id):
        return None
    return Guild.objects.filter(id=guild_id, deleting=False).first()


def principal_for_key(key: ApiKey, guild_id: str) -> Principal:
    """A guild that is not the caller's looks exactly like one that does not exist."""
    if key.role == Role.SERVICE:
        guild = _live_guild(guild_id)
        if guild and not Attachment.objects.of(guild_id).filter(key=key).exists():
            guild = None
    else:
        guild = key.guild if key.guild_id == guild_id else None
    if guild is None:
        raise no_such_guild(guild_id)
    return Principal(guild, key.role, f"key {key.ledger_name}", key.ledger_name)


def principal_for_user(user: User, guild_id: str) -> Principal:
    guild = _live_guild(guild_id)
    role = Role.ADMIN if user.is_superuser else roles_of(user).get(guild_id)
    if guild is None or role is None:
        raise no_such_guild(guild_id)
    return Principal(guild, role, user.get_username(), is_operator=user.is_superuser)


def roles_of(user: User) -> dict[str, str]:
    """The user's role in each guild: the higher of a membership and rights on Discord."""
    members = Member.across_guilds.filter(user=user).values_list("guild_id", "role")
    roles: dict[str, str] = {}
    for guild_id, role in [*members, *discord_roles(user).items()]:
        if guild_id != HOUSE and roles.get(guild_id) != Role.ADMIN:
            roles[guild_id] = role
    return roles


def guilds_of(user: User) -> QuerySet[Guild]:
    guilds = Guild.objects.tenants().order_by("name")
    return guilds if user.is_superuser else guilds.filter(id__in=roles_of(user))
