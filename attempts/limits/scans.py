import uuid

from django.db import models

from costledger import clock
from costledger.db.fields import PortableUuidField
from guilds.tenancy import TenantModel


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
