import uuid

from django.db import models

from costledger.db.fields import PortableUuidField


class Deployment(models.Model):
    """The single row that every process of a deployment shares."""

    # Of the keys in `keyring`, so that a process with other keys refuses to start.
    key_fingerprints = models.JSONField(default=dict)
    # Replaced whenever an API key, credential or provider changes, so gateways drop their caches.
    access_stamp = PortableUuidField(default=uuid.uuid4)

    class Meta:
        db_table = "deployment"


class Counter(models.Model):
    """A metric that all processes add to, so that any one of them can report the whole."""

    name = models.CharField(primary_key=True, max_length=64)
    value = models.BigIntegerField()

    class Meta:
        db_table = "counters"
