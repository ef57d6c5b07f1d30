"""Who is asking, and what they may do in a guild."""

import re
from dataclasses import dataclass
from enum import Enum, StrEnum

from django.contrib.auth.models import User
from django.db.models import QuerySet

from costledger.errors import Forbidden
from guilds.changes import no_such_guild
from guilds.discord import Rights, Unconfirmed, discord_rights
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
    doubt: Unconfirmed | None = None  # Of a higher role that they had on Discord.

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
            raise self.doubt or Forbidden(f"The {self.role} role may not {permission.value}.")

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
    guild, rights = _live_guild(guild_id), Rights({}) if user.is_superuser else discord_rights(user)
    role = Role.ADMIN if user.is_superuser else _roles_of(user, rights).get(guild_id)
    if role is None and rights.doubt:
        raise rights.doubt  # For any id, so that it does not tell which guilds exist.
    if guild is None or role is None:
        raise no_such_guild(guild_id)
    doubt = rights.doubt if rights.last_confirmed.get(guild_id) == Role.ADMIN else None
    return Principal(guild, role, user.get_username(), is_operator=user.is_superuser, doubt=doubt)


def _roles_of(user: User, rights: Rights) -> dict[str, str]:
    """The user's role in each guild: the higher of a membership and rights on Discord."""
    members = Member.across_guilds.filter(user=user).values_list("guild_id", "role")
    roles: dict[str, str] = {}
    for guild_id, role in [*members, *rights.roles.items()]:
        if guild_id != HOUSE and roles.get(guild_id) != Role.ADMIN:
            roles[guild_id] = role
    return roles


class Standing(StrEnum):
    ADMIN = "admin"
    UNCONFIRMED = "unconfirmed"  # An admin when Discord last answered.
    GONE = "gone"


def standings(guild_id: str, users: QuerySet[User]) -> dict[User, Standing]:
    """Whether those who made a key or an invitation may still make one."""
    admins = Member.objects.of(guild_id).filter(role=Role.ADMIN)
    admin_ids = set(admins.values_list("user_id", flat=True))

    def standing_of(user: User) -> Standing:
        if not user.is_active:
            return Standing.GONE
        if user.is_superuser or user.pk in admin_ids:
            return Standing.ADMIN
        rights = discord_rights(user)
        if rights.last_confirmed.get(guild_id) != Role.ADMIN:
            return Standing.GONE
        return Standing.UNCONFIRMED if rights.doubt else Standing.ADMIN

    return {user: standing_of(user) for user in users}


def guilds_of(user: User) -> QuerySet[Guild]:
    guilds = Guild.objects.tenants().order_by("name")
    if user.is_superuser:
        return guilds
    return guilds.filter(id__in=_roles_of(user, discord_rights(user)))
