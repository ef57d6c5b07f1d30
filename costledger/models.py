import uuid

from django.db import models

from costledger.db.fields import PortableUuidField


class Deployment(models.Model):
    """The single row that every process of a deployment shares."""

    key_fingerprints = models.JSONField(default=dict)
    # Replaced whenever a key, credential or provider changes; gateways poll it.
    access_stamp = PortableUuidField(default=uuid.uuid4)

    class Meta:
        db_table = "deployment"


class Counter(models.Model):
    """A metric that all processes add to, so that any one of them can report the whole."""

    name = models.CharField(primary_key=True, max_length=64)
    value = models.BigIntegerField()

    class Meta:
        db_table = "counters"
