from django.db import models

from costledger.db.fields import EncryptedField
from guilds.tenancy import TenantModel


class AlertChannel(TenantModel):
    class Kind(models.TextChoices):
        WEBHOOK = "webhook"
        EMAIL = "email"

    kind = models.CharField(max_length=16, choices=Kind)
    sealed_address = EncryptedField()
    label = models.CharField(max_length=254)  # The mail address, or only the webhook's host.
    gone = models.BooleanField(default=False)
    tried_at = models.DateTimeField(null=True)
    failure = models.CharField(max_length=200, blank=True)  # Of that last try.

    class Meta(TenantModel.Meta):
        db_table = "alert_channels"
        constraints = [models.UniqueConstraint(fields=["guild", "kind"], name="channel_once")]
