from django.db import models

from costledger.db.fields import VerbatimField
from guilds.tenancy import ImmutableModel


class StoredReceipt(ImmutableModel):
    key = VerbatimField(max_length=64, blank=True)  # Blank in the whole guild's series.
    day = models.DateField()
    document = models.TextField()  # The signed JSON, byte for byte.
    # For each chunk of leaves, where it starts and its root: a proof rebuilds one chunk only.
    chunks = models.JSONField()

    class Meta(ImmutableModel.Meta):
        db_table = "receipts"
        constraints = [models.UniqueConstraint(fields=["guild", "key", "day"], name="sealed_once")]


class SigningKey(models.Model):
    """A public key that has signed receipts. It stays published after it is rotated out."""

    public_key = VerbatimField(primary_key=True, max_length=64)
    last_day = models.DateField()  # Of the latest receipt that it signed.

    class Meta:
        db_table = "signing_keys"
