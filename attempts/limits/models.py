import uuid

from django.db import models

from costledger import clock
from costledger.db.fields import ExactField, PortableUuidField, VerbatimField
from guilds.tenancy import TenantModel


class Limit(TenantModel):
    """The limits of one scope, as a `caps.Limits` in JSON."""

    scope = VerbatimField(max_length=80)
    values = models.JSONField()

    class Meta(TenantModel.Meta):
        db_table = "limits"
        constraints = [models.UniqueConstraint(fields=["guild", "scope"], name="limit_once")]


class Meter(TenantModel):
    """What a scope has used in a period. Kept with or without limits, so a new one knows the past.

    Attempts are counted in the row with no currency.
    """

    pk = models.CompositePrimaryKey("guild", "period", "scope", "currency")
    period = VerbatimField(max_length=16)  # 2027-01, 2027-01-31, 2027-01-31T09:30 or "ever"
    scope = VerbatimField(max_length=80)
    currency = VerbatimField(max_length=3, blank=True)
    attempts = models.BigIntegerField()
    spent_micros = ExactField()
    held_micros = ExactField()

    class Meta(TenantModel.Meta):
        db_table = "meters"


class RefusalCount(TenantModel):
    """How often one limit refused one key on one day."""

    pk = models.CompositePrimaryKey("guild", "day", "key", "title", "code")
    day = models.DateField()
    key = VerbatimField(max_length=64, blank=True)
    title = VerbatimField(max_length=128)  # The limit's.
    code = VerbatimField(max_length=32, blank=True)
    by_operator = models.BooleanField()  # Whether the operator sets that limit.
    calls = models.BigIntegerField()

    class Meta(TenantModel.Meta):
        db_table = "refusal_counts"
        indexes = [models.Index(fields=["day"], name="refusals_by_day")]


class Event(TenantModel):
    """Something that a guild should hear of. The row is also the record of its delivery."""

    class Delivery(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        FAILED = "failed"
        LISTED = "listed"  # Shown on the page, and sent nowhere.
        NO_CHANNEL = "no_channel", "No channel"

    identity = VerbatimField(max_length=200)  # An event that is raised again adds no row.
    message = models.CharField(max_length=500)
    at = models.DateTimeField(default=clock.now)
    delivery = models.CharField(max_length=16, choices=Delivery, default=Delivery.WAITING)
    delivered_to = models.JSONField(default=list)
    failures = models.JSONField(default=dict)  # Why each other kind of channel has not had it.
    tries = models.IntegerField(default=0)
    next_try_at = models.DateTimeField(null=True, default=clock.now, db_index=True)

    class Meta(TenantModel.Meta):
        db_table = "events"
        constraints = [models.UniqueConstraint(fields=["guild", "identity"], name="event_once")]
        indexes = [models.Index(fields=["guild", "at"], name="events_by_time")]

    @property
    def outcomes(self) -> list[tuple[str, str]]:
        """Each kind of channel that was tried, and its failure. That is empty if it was sent."""
        return sorted((dict.fromkeys(self.delivered_to, "") | self.failures).items())


class Scan(TenantModel):
    class State(models.TextChoices):
        OPEN = "open"
        PAUSED = "paused"
        CANCELLED = "cancelled"
        FINISHED = "finished"

    id = PortableUuidField(primary_key=True, default=uuid.uuid4)
    label = models.CharField(max_length=100)
    cutoff = models.DateTimeField()
    ceiling = models.PositiveIntegerField()
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    # How far back the bot has got. A time, because the ledger holds no message ids.
    reached_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=clock.now)
    ended_at = models.DateTimeField(null=True)

    class Meta(TenantModel.Meta):
        db_table = "scans"
        indexes = [models.Index(fields=["guild", "created_at"], name="scans_of_guild")]


class DayCount(TenantModel):
    pk = models.CompositePrimaryKey("guild", "day")
    day = models.DateField()
    calls = models.BigIntegerField()
    input_tokens = ExactField()

    class Meta(TenantModel.Meta):
        abstract = True


class QuotaDay(DayCount):
    """What the quota counts: a day's legacy calls plus its attempts."""

    class Meta(DayCount.Meta):
        db_table = "usage_daily"
