import uuid

from django.conf import settings
from django.db import models

from costledger import clock
from costledger.db.fields import EncryptedField, VerbatimField
from guilds.presets import PRESETS, Quirks, preset_of
from guilds.tenancy import ImmutableModel, TenantModel

# The operator's own row among the guilds. House rates, service keys, shared credentials and
# deployment limits are its rates, keys, credentials and limits. No real guild can have this id.
HOUSE = "@house"
# No key's own name has a colon, so this keeps a service key apart from a guild's.
SERVICE_KEY_PREFIX = "service:"


class Role(models.TextChoices):
    CLIENT = "client"
    MODERATOR = "moderator"
    ADMIN = "admin"
    SERVICE = "service"


class GuildQuerySet(models.QuerySet["Guild"]):
    def tenants(self) -> "GuildQuerySet":
        return self.filter(deleting=False).exclude(id=HOUSE)


class Guild(models.Model):
    id = VerbatimField(primary_key=True, max_length=32)
    name = models.CharField(max_length=100)
    active = models.BooleanField(default=True, help_text="An inactive guild can start no calls.")
    simulated = models.BooleanField(default=False, editable=False)
    deleting = models.BooleanField(default=False, editable=False)
    created_at = models.DateTimeField(default=clock.now, editable=False)
    # Replaced by `expire_cached_terms`. The ledger reads it as it takes the guild's lock, and
    # so knows whether the rates and limits that it has cached still hold.
    stamp = VerbatimField(max_length=36, default=uuid.uuid4, editable=False)

    objects = GuildQuerySet.as_manager()

    class Meta:
        db_table = "guilds"

    def __str__(self) -> str:
        return self.name

    @property
    def is_house(self) -> bool:
        return self.id == HOUSE


class Member(TenantModel):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    role = models.CharField(max_length=16, choices=Role)

    class Meta(TenantModel.Meta):
        db_table = "guild_members"
        constraints = [models.UniqueConstraint(fields=["guild", "user"], name="member_once")]

    def __str__(self) -> str:
        return f"{self.user}, {self.role} of {self.guild_id}"


class Invitation(TenantModel):
    digest = VerbatimField(max_length=64, unique=True)
    role = models.CharField(max_length=16, choices=Role)
    created_by = models.CharField(max_length=200)
    expires_at = models.DateTimeField()

    class Meta(TenantModel.Meta):
        db_table = "guild_invitations"
        indexes = [models.Index(fields=["guild"], name="invitations_of_guild")]


class ApiKey(TenantModel):
    name = VerbatimField(max_length=48)
    role = models.CharField(max_length=16, choices=Role)
    digest = VerbatimField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=clock.now)
    created_by = models.CharField(max_length=200, blank=True)
    # If a user made it. No constraint, so that a deleted user differs from a command.
    maker = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta(TenantModel.Meta):
        db_table = "guild_keys"
        verbose_name = "service key"  # The admin lists the house's keys only.
        constraints = [models.UniqueConstraint(fields=["guild", "name"], name="key_name_once")]

    def __str__(self) -> str:
        return self.name

    @property
    def ledger_name(self) -> str:
        """The name on its attempts."""
        return SERVICE_KEY_PREFIX + self.name if self.role == Role.SERVICE else self.name


class Attachment(TenantModel):
    """Lets a service key act in a guild."""

    key = models.ForeignKey(ApiKey, models.CASCADE, related_name="+")

    class Meta(TenantModel.Meta):
        db_table = "guild_attachments"
        constraints = [models.UniqueConstraint(fields=["guild", "key"], name="attached_once")]


# Labels by name. The app that speaks the protocols fills this in as it starts.
PROTOCOL_LABELS: dict[str, str] = {}


def protocol_choices() -> dict[str, str]:
    return PROTOCOL_LABELS


def preset_choices() -> dict[str, str]:
    return {name: preset.label for name, preset in PRESETS.items()}


class Provider(models.Model):
    name = VerbatimField(max_length=48, unique=True)
    protocol = models.CharField(max_length=16, choices=protocol_choices)
    base_url = models.CharField(
        "base URL", max_length=500, help_text="What the provider's own SDK takes as its base."
    )
    preset = models.CharField(max_length=32, blank=True, choices=preset_choices)
    list_prices = models.BooleanField(
        default=False, help_text="Use the preset's list prices for models that have no rate."
    )
    aliases = models.JSONField(default=dict, editable=False)  # The model that each stands for.

    class Meta:
        db_table = "providers"
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def quirks(self) -> Quirks:
        preset = preset_of(self.preset, self.base_url)
        return preset.quirks if preset else Quirks()


class Credential(TenantModel):
    class Status(models.TextChoices):
        UNTESTED = "untested"
        GOOD = "good"
        REJECTED = "rejected"

    provider = models.ForeignKey(Provider, models.PROTECT, related_name="+")
    sealed_secret = EncryptedField()
    status = models.CharField(max_length=16, choices=Status, default=Status.UNTESTED)
    set_at = models.DateTimeField(default=clock.now)
    # For calls that name no provider. Where none of a protocol is marked, the oldest is taken.
    is_default = models.BooleanField(default=False)

    class Meta(TenantModel.Meta):
        db_table = "guild_credentials"
        constraints = [
            models.UniqueConstraint(fields=["guild", "provider"], name="credential_once")
        ]

    def __str__(self) -> str:
        owner = "The operator's" if self.guild_id == HOUSE else f"{self.guild.name}'s"
        return f"{owner} credential for {self.provider}"


class DiscordLink(models.Model):
    """A user's Discord token, and the roles that Discord last confirmed."""

    class Trouble(models.TextChoices):
        UNREACHABLE = "unreachable"
        LIMITED = "limited"
        EXPIRED = "expired"

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    sealed_token = EncryptedField()
    roles = models.JSONField(default=dict)
    trouble = models.CharField(max_length=16, choices=Trouble, blank=True)  # Then no role holds.
    recheck_at = models.DateTimeField()

    class Meta:
        db_table = "discord_links"

    def __str__(self) -> str:
        return f"{self.user}'s sign-in by Discord"


class Submission(models.Model):
    """One sending of a form, kept so that it acts once."""

    digest = VerbatimField(primary_key=True, max_length=64)
    at = models.DateTimeField(default=clock.now, db_index=True)
    sealed_answer = models.TextField(blank=True)  # Empty until there is one.

    class Meta:
        db_table = "form_submissions"


class AuditRecord(ImmutableModel):
    at = models.DateTimeField(default=clock.now)
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=64)
    details = models.JSONField(default=dict)

    class Meta(ImmutableModel.Meta):
        db_table = "audit_log"
        indexes = [models.Index(fields=["guild", "id"], name="audit_of_guild")]

    def __str__(self) -> str:
        return f"{self.action} by {self.actor}"
