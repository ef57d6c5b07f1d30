from django.db import models

from costledger.db.fields import ExactField, PortableUuidField, VerbatimField
from guilds.tenancy import ImmutableModel, TenantModel


class Hosting(TenantModel):
    """A guild's one row of self-hosting state. Change it under the guild's lock."""

    settings = models.JSONField(default=dict)
    terms = models.JSONField(default=dict)
    closed_through = models.DateField(null=True)  # No request can be settled on or before it.
    backfilled_at = models.DateTimeField(null=True)

    class Meta(TenantModel.Meta):
        db_table = "hosting"
        constraints = [models.UniqueConstraint(fields=["guild"], name="hosting_once")]


class SettledRequest(ImmutableModel):
    correlation_id = PortableUuidField()
    day = models.DateField()
    settled_at = models.DateTimeField()
    key = VerbatimField(max_length=64, blank=True)
    task = VerbatimField(max_length=64, blank=True)
    served_by = models.CharField(max_length=8)
    audit_probability = models.CharField(max_length=24, blank=True)
    audited = models.BooleanField()
    partial = models.BooleanField()
    currency = models.CharField(max_length=3, blank=True)
    student_micros = ExactField()
    teacher_micros = ExactField()
    baseline_micros = ExactField(null=True)
    formula_micros = ExactField(null=True)
    deducted_micros = ExactField()  # The part of its cost that an earlier receipt has counted.
    calls = models.JSONField()

    class Meta(ImmutableModel.Meta):
        db_table = "requests"
        constraints = [
            models.UniqueConstraint(fields=["correlation_id", "guild"], name="request_once")
        ]
        indexes = [models.Index(fields=["guild", "day", "correlation_id"], name="requests_by_day")]


class RequestHour(TenantModel):
    """Running totals of the requests settled in one clock hour."""

    pk = models.CompositePrimaryKey("guild", "hour", "currency")
    hour = models.DateTimeField()
    currency = VerbatimField(max_length=3, blank=True)
    requests = models.BigIntegerField()
    student_served = models.BigIntegerField()
    reached_student = models.BigIntegerField()
    partial = models.BigIntegerField()
    baseline_known = models.BigIntegerField()
    avoided_known = models.BigIntegerField()
    baseline_micros = ExactField()
    student_micros = ExactField()
    teacher_micros = ExactField()
    avoided_micros = ExactField()
    student_input_tokens = ExactField()
    student_output_tokens = ExactField()

    class Meta(TenantModel.Meta):
        db_table = "request_hours"


class Deduction(ImmutableModel):
    """The cost of an attempt that was unsettled when a day was closed, and that day's to count."""

    attempt_id = PortableUuidField()
    day = models.DateField()
    key = VerbatimField(max_length=64, blank=True)
    currency = models.CharField(max_length=3)
    cost_micros = ExactField()

    class Meta(ImmutableModel.Meta):
        db_table = "deductions"
        constraints = [
            models.UniqueConstraint(fields=["attempt_id", "guild"], name="deducted_once")
        ]
        indexes = [models.Index(fields=["guild", "day", "attempt_id"], name="deductions_by_day")]


class GpuInterval(TenantModel):
    class Kind(models.TextChoices):
        ENDPOINT = "student_endpoint"
        TRAINING = "training_job"
        EVALUATION = "eval_job", "Evaluation job"

    kind = models.CharField(max_length=20, choices=Kind)
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    per_hour_micros = models.BigIntegerField()  # For each GPU.
    gpus = models.IntegerField()
    currency = models.CharField(max_length=3, blank=True)  # Blank if the guild had named none.
    note = models.CharField(max_length=500, blank=True)
    switched = models.BooleanField(default=False)  # Made by an endpoint's up or down.
    source = models.CharField(max_length=64)

    class Meta(TenantModel.Meta):
        db_table = "gpu_intervals"
        indexes = [models.Index(fields=["guild", "ended_at"], name="intervals_by_end")]
