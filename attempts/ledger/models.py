from django.db import models

from attempts.limits.models import DayCount
from costledger.db.fields import ExactField, PortableUuidField, VerbatimField
from costledger.db.ordering import ExactIndex
from guilds.tenancy import TenantModel


class BucketedModel(TenantModel):
    """What running totals are kept by. `bucket` is a digest of all these values but the day."""

    day = models.DateField()
    bucket = PortableUuidField()
    key = VerbatimField(max_length=64, blank=True)
    operator_paid = models.BooleanField()
    provider = VerbatimField(max_length=64, blank=True)
    model = VerbatimField(max_length=200)
    served_model = VerbatimField(max_length=200, blank=True)
    purpose = VerbatimField(max_length=32)
    verification = models.BooleanField()
    analysis_kind = VerbatimField(max_length=8, blank=True)
    task = VerbatimField(max_length=64, blank=True)
    role = VerbatimField(max_length=16, blank=True)
    scan_id = PortableUuidField(null=True)
    outcome = VerbatimField(max_length=16)
    settled = models.BooleanField()  # Its cost is in a settled request.
    currency = VerbatimField(max_length=3, blank=True)

    class Meta(TenantModel.Meta):
        abstract = True


class Attempt(BucketedModel):
    """One real request to a provider. Only `LedgerTransaction` writes it."""

    uuid = PortableUuidField()
    correlation_id = PortableUuidField()
    mode = VerbatimField(max_length=64, blank=True)
    retry = models.IntegerField()
    rule_ids = models.JSONField()
    endpoint = models.CharField(max_length=16, blank=True)
    training = models.BooleanField()
    max_input_tokens = models.BigIntegerField(null=True)
    max_output_tokens = models.BigIntegerField(null=True)
    started_at = models.DateTimeField()
    rate_id = models.BigIntegerField(null=True)
    pricing_revision = models.IntegerField(null=True)
    house_rate = models.BooleanField()
    list_discount = models.SmallIntegerField(null=True)

    claim = VerbatimField(max_length=64, blank=True)
    completed_at = models.DateTimeField(null=True)
    error = VerbatimField(max_length=64, blank=True)
    input_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    cache_read_tokens = models.BigIntegerField(null=True)
    cache_write_tokens = models.BigIntegerField(null=True)
    long_cache_write_tokens = models.BigIntegerField(null=True)
    reasoning_tokens = models.BigIntegerField(null=True)
    units = models.JSONField(null=True)
    details = models.JSONField(null=True)
    billed_beyond_usage = models.BooleanField()  # Format 1 kept this in place of named gaps.
    cost_exact = ExactField(null=True)
    cost_micros = ExactField(null=True)
    covered = models.BooleanField()
    hold_micros = ExactField()
    added_cap = models.BigIntegerField(null=True)
    hold_fixed_micros = ExactField(null=True)
    hold_per_token = ExactField(null=True)

    class Meta(BucketedModel.Meta):
        db_table = "usage_attempts"
        constraints = [models.UniqueConstraint(fields=["uuid", "guild"], name="attempt_once")]
        indexes = [
            models.Index(fields=["guild", "started_at", "uuid"], name="attempts_by_time"),
            # A filter is first resolved to buckets and days, so this one index serves them all.
            # Within those, it finds the dearest attempts and those that are not covered. With the
            # guild first, planners would take it for queries that it cannot narrow.
            ExactIndex(
                fields=["bucket", "guild", "day", "covered", "cost_micros", "id"],
                name="attempts_by_bucket",
            ),
            models.Index(fields=["correlation_id"], name="attempts_by_correlation"),
            models.Index(
                fields=["guild", "completed_at", "started_at"],
                condition=models.Q(completed_at__isnull=True),
                name="attempts_pending",
            ),
        ]

    def __str__(self) -> str:
        return str(self.uuid)


class Total(BucketedModel):
    """The sum of one bucket's attempts on one day. Token and cost sums are of known values."""

    pk = models.CompositePrimaryKey("guild", "day", "bucket")
    attempts = models.BigIntegerField()
    dispatched = models.BigIntegerField()
    covered = models.BigIntegerField()
    usage_known = models.BigIntegerField()
    costed = models.BigIntegerField()
    input_known = models.BigIntegerField()
    output_known = models.BigIntegerField()
    input_tokens = ExactField()
    output_tokens = ExactField()
    cache_read_tokens = ExactField()
    cache_write_tokens = ExactField()
    long_cache_write_tokens = ExactField()
    cost_exact = ExactField()
    cost_micros = ExactField()
    hold_micros = ExactField()

    # How many of the attempts are in the sums below and in `HourTotal`. See `itemizing`.
    itemized = models.BigIntegerField(default=0)
    input_exact = ExactField(default=0)
    output_exact = ExactField(default=0)
    cache_read_exact = ExactField(default=0)
    cache_write_exact = ExactField(default=0)
    cache_saved_exact = ExactField(default=0)

    class Meta(BucketedModel.Meta):
        db_table = "usage_totals"
        indexes = [models.Index(fields=["day"], name="totals_by_day")]


class HourTotal(BucketedModel):
    """The sum of those of a bucket's ended attempts that began in one hour of the day."""

    pk = models.CompositePrimaryKey("guild", "day", "bucket", "hour")
    hour = models.SmallIntegerField()
    attempts = models.BigIntegerField()
    covered = models.BigIntegerField()
    usage_known = models.BigIntegerField()
    costed = models.BigIntegerField()
    input_known = models.BigIntegerField()
    output_known = models.BigIntegerField()
    input_tokens = ExactField()
    output_tokens = ExactField()
    cost_micros = ExactField()

    class Meta(BucketedModel.Meta):
        db_table = "usage_hour_totals"


class LineTotal(BucketedModel):
    """The sum of those of a bucket's lines that `Total`'s token columns do not describe."""

    pk = models.CompositePrimaryKey("guild", "day", "bucket", "unit", "line_model")
    unit = VerbatimField(max_length=48)
    line_model = VerbatimField(max_length=200, blank=True)  # Empty if it is the attempt's own.
    thousandths = ExactField()  # Of the quantity, because seconds have fractions.
    lines = models.BigIntegerField()
    priced = models.BigIntegerField()
    cost_exact = ExactField()

    class Meta(BucketedModel.Meta):
        db_table = "usage_line_totals"
        indexes = [models.Index(fields=["day"], name="line_totals_by_day")]


class LegacyDay(DayCount):
    """Totals from before detailed tracking. They have no model, time or cost."""

    class Meta(DayCount.Meta):
        db_table = "usage_legacy"


class Tracking(TenantModel):
    """When detailed tracking began, where that is not when the guild was created."""

    started_at = models.DateTimeField()

    class Meta(TenantModel.Meta):
        db_table = "usage_tracking"
        constraints = [models.UniqueConstraint(fields=["guild"], name="tracking_once")]
