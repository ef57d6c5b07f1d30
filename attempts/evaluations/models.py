from django.db import models

from costledger import clock
from costledger.db.fields import PortableUuidField, VerbatimField
from guilds.tenancy import TenantModel


class Evaluation(TenantModel):
    """Holds no text: the payload and the answers wait in `store`, encrypted."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        EXPIRED = "expired"

    class Priority(models.IntegerChoices):
        LIVE = 0
        SCAN = 1

    uuid = PortableUuidField()  # Also the correlation id of its attempts.
    # Names its entries in the store. Its attempts' ids derive from it too, so a worker that takes
    # over after a crash finds the attempts already made, and does not send them again.
    seed = PortableUuidField()
    key = VerbatimField(max_length=64)
    key_digest = models.CharField(max_length=64)
    provider = VerbatimField(max_length=48)
    scan_id = PortableUuidField(null=True)
    priority = models.SmallIntegerField(choices=Priority)
    payload_digest = models.CharField(max_length=64)
    payload_bytes = models.IntegerField()
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    error = models.CharField(max_length=64, blank=True)
    # When a worker may take it. While it runs, this is the end of its lease; once ended, null.
    due_at = models.DateTimeField(null=True)
    lease = PortableUuidField(null=True)
    created_at = models.DateTimeField(default=clock.now)
    finished_at = models.DateTimeField(null=True)

    class Meta(TenantModel.Meta):
        db_table = "evaluations"
        constraints = [models.UniqueConstraint(fields=["guild", "uuid"], name="evaluation_once")]
        indexes = [
            models.Index(fields=["priority", "due_at"], name="evaluations_due"),
            models.Index(fields=["guild", "status", "created_at"], name="evaluations_by_status"),
        ]

    @property
    def payload_name(self) -> str:
        return f"{self.seed.hex}.payload"

    @property
    def answers_name(self) -> str:
        return f"{self.seed.hex}.answers"

    @property
    def stored_names(self) -> tuple[str, str]:
        return (self.payload_name, self.answers_name)
