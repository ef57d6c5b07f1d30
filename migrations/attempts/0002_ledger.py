import uuid

import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import costledger.clock
import costledger.db.fields


class Migration(migrations.Migration):
    dependencies = [("attempts", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="LegacyDay",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "guild",
                        "day",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("day", models.DateField()),
                ("calls", models.BigIntegerField()),
                ("input_tokens", costledger.db.fields.ExactField()),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "usage_legacy",
                "abstract": False,
                "default_manager_name": "across_guilds",
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Meter",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "guild",
                        "period",
                        "scope",
                        "currency",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("period", costledger.db.fields.VerbatimField(max_length=16)),
                ("scope", costledger.db.fields.VerbatimField(max_length=80)),
                ("currency", costledger.db.fields.VerbatimField(blank=True, max_length=3)),
                ("attempts", models.BigIntegerField()),
                ("refusals", models.BigIntegerField()),
                ("spent_micros", costledger.db.fields.ExactField()),
                ("held_micros", costledger.db.fields.ExactField()),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "meters",
                "abstract": False,
                "default_manager_name": "across_guilds",
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="RequestHour",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "guild",
                        "hour",
                        "currency",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("hour", models.DateTimeField()),
                ("currency", costledger.db.fields.VerbatimField(blank=True, max_length=3)),
                ("requests", models.BigIntegerField()),
                ("student_served", models.BigIntegerField()),
                ("reached_student", models.BigIntegerField()),
                ("partial", models.BigIntegerField()),
                ("baseline_known", models.BigIntegerField()),
                ("avoided_known", models.BigIntegerField()),
                ("baseline_micros", costledger.db.fields.ExactField()),
                ("student_micros", costledger.db.fields.ExactField()),
                ("teacher_micros", costledger.db.fields.ExactField()),
                ("avoided_micros", costledger.db.fields.ExactField()),
                ("student_input_tokens", costledger.db.fields.ExactField()),
                ("student_output_tokens", costledger.db.fields.ExactField()),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "request_hours",
                "abstract": False,
                "default_manager_name": "across_guilds",
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="AlertChannel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("webhook", "Webhook"), ("email", "Email")], max_length=16
                    ),
                ),
                ("sealed_address", costledger.db.fields.EncryptedField()),
                ("label", models.CharField(max_length=254)),
                ("gone", models.BooleanField(default=False)),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "alert_channels",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "constraints": [
                    models.UniqueConstraint(fields=("guild", "kind"), name="channel_once")
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("bucket", costledger.db.fields.PortableUuidField()),
                ("key", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("operator_paid", models.BooleanField()),
                ("provider", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("model", costledger.db.fields.VerbatimField(max_length=200)),
                ("served_model", costledger.db.fields.VerbatimField(blank=True, max_length=200)),
                ("purpose", costledger.db.fields.VerbatimField(max_length=32)),
                ("verification", models.BooleanField()),
                ("analysis_kind", costledger.db.fields.VerbatimField(blank=True, max_length=8)),
                ("task", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("role", costledger.db.fields.VerbatimField(blank=True, max_length=16)),
                ("scan_id", costledger.db.fields.PortableUuidField(null=True)),
                ("outcome", costledger.db.fields.VerbatimField(max_length=16)),
                ("settled", models.BooleanField()),
                ("currency", costledger.db.fields.VerbatimField(blank=True, max_length=3)),
                ("uuid", costledger.db.fields.PortableUuidField()),
                ("correlation_id", costledger.db.fields.PortableUuidField()),
                ("mode", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("retry", models.IntegerField()),
                ("rule_ids", models.JSONField()),
                ("endpoint", models.CharField(blank=True, max_length=16)),
                ("training", models.BooleanField()),
                ("max_input_tokens", models.BigIntegerField(null=True)),
                ("max_output_tokens", models.BigIntegerField(null=True)),
                ("started_at", models.DateTimeField()),
                ("rate_id", models.BigIntegerField(null=True)),
                ("pricing_revision", models.IntegerField(null=True)),
                ("house_rate", models.BooleanField()),
                ("claim", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("completed_at", models.DateTimeField(null=True)),
                ("error", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("input_tokens", models.BigIntegerField(null=True)),
                ("output_tokens", models.BigIntegerField(null=True)),
                ("cache_read_tokens", models.BigIntegerField(null=True)),
                ("cache_write_tokens", models.BigIntegerField(null=True)),
                ("long_cache_write_tokens", models.BigIntegerField(null=True)),
                ("reasoning_tokens", models.BigIntegerField(null=True)),
                ("billed_beyond_usage", models.BooleanField()),
                ("cost_exact", costledger.db.fields.ExactField(null=True)),
                ("cost_micros", costledger.db.fields.ExactField(null=True)),
                ("covered", models.BooleanField()),
                ("hold_micros", costledger.db.fields.ExactField()),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "usage_attempts",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "indexes": [
                    models.Index(fields=["guild", "started_at", "uuid"], name="attempts_by_time"),
                    models.Index(
                        fields=["guild", "bucket", "started_at"], name="attempts_by_bucket"
                    ),
                    models.Index(fields=["correlation_id"], name="attempts_by_correlation"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("uuid", "guild"), name="attempt_once")
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Deduction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("attempt_id", costledger.db.fields.PortableUuidField()),
                ("day", models.DateField()),
                ("key", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("currency", models.CharField(max_length=3)),
                ("cost_micros", costledger.db.fields.ExactField()),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "deductions",
                "abstract": False,
                "base_manager_name": "across_guilds",
                "default_manager_name": "across_guilds",
                "indexes": [
                    models.Index(fields=["guild", "day", "attempt_id"], name="deductions_by_day")
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("attempt_id", "guild"), name="deducted_once")
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Evaluation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uuid", costledger.db.fields.PortableUuidField()),
                ("seed", costledger.db.fields.PortableUuidField()),
                ("key", costledger.db.fields.VerbatimField(max_length=64)),
                ("key_digest", models.CharField(max_length=64)),
                ("provider", costledger.db.fields.VerbatimField(max_length=48)),
                ("scan_id", costledger.db.fields.PortableUuidField(null=True)),
                ("priority", models.SmallIntegerField(choices=[(0, "Live"), (1, "Scan")])),
                ("payload_digest", models.CharField(max_length=64)),
                ("payload_bytes", models.IntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("expired", "Expired"),
                        ],
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("error", models.CharField(blank=True, max_length=64)),
                ("due_at", models.DateTimeField(null=True)),
                ("lease", costledger.db.fields.PortableUuidField(null=True)),
                ("created_at", models.DateTimeField(default=costledger.clock.now)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "evaluations",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "indexes": [
                    models.Index(fields=["priority", "due_at"], name="evaluations_due"),
                    models.Index(
                        fields=["guild", "status", "created_at"], name="evaluations_by_status"
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("guild", "uuid"), name="evaluation_once")
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("identity", costledger.db.fields.VerbatimField(max_length=200)),
                ("message", models.CharField(max_length=500)),
                ("at", models.DateTimeField(default=costledger.clock.now)),
                (
                    "delivery",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("failed", "Failed"),
                            ("listed", "Listed"),
                            ("no_channel", "No channel"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("delivered_to", models.JSONField(default=list)),
                ("tries", models.IntegerField(default=0)),
                (
                    "next_try_at",
                    models.DateTimeField(db_index=True, default=costledger.clock.now, null=True),
                ),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "events",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "indexes": [models.Index(fields=["guild", "at"], name="events_by_time")],
                "constraints": [
                    models.UniqueConstraint(fields=("guild", "identity"), name="event_once")
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="GpuInterval",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("student_endpoint", "Endpoint"),
                            ("training_job", "Training"),
                            ("eval_job", "Evaluation job"),
                        ],
                        max_length=20,
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("per_hour_micros", models.BigIntegerField()),
                ("gpus", models.IntegerField()),
                ("currency", models.CharField(blank=True, max_length=3)),
                ("note", models.CharField(blank=True, max_length=500)),
                ("switched", models.BooleanField(default=False)),
                ("source", models.CharField(max_length=64)),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "gpu_intervals",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "indexes": [models.Index(fields=["guild", "ended_at"], name="intervals_by_end")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Hosting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("settings", models.JSONField(default=dict)),
                ("terms", models.JSONField(default=dict)),
                ("closed_through", models.DateField(null=True)),
                ("backfilled_at", models.DateTimeField(null=True)),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "hosting",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "constraints": [models.UniqueConstraint(fields=("guild",), name="hosting_once")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Limit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scope", costledger.db.fields.VerbatimField(max_length=80)),
                ("values", models.JSONField()),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "limits",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "constraints": [
                    models.UniqueConstraint(fields=("guild", "scope"), name="limit_once")
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Scan",
            fields=[
                (
                    "id",
                    costledger.db.fields.PortableUuidField(
                        default=uuid.uuid4, primary_key=True, serialize=False
                    ),
                ),
                ("label", models.CharField(max_length=100)),
                ("cutoff", models.DateTimeField()),
                ("ceiling", models.PositiveIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("paused", "Paused"),
                            ("cancelled", "Cancelled"),
                            ("finished", "Finished"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                ("reached_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=costledger.clock.now)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "scans",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "indexes": [models.Index(fields=["guild", "created_at"], name="scans_of_guild")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="SettledRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("correlation_id", costledger.db.fields.PortableUuidField()),
                ("day", models.DateField()),
                ("settled_at", models.DateTimeField()),
                ("key", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("task", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("served_by", models.CharField(max_length=8)),
                ("audit_probability", models.CharField(blank=True, max_length=24)),
                ("audited", models.BooleanField()),
                ("partial", models.BooleanField()),
                ("currency", models.CharField(blank=True, max_length=3)),
                ("student_micros", costledger.db.fields.ExactField()),
                ("teacher_micros", costledger.db.fields.ExactField()),
                ("baseline_micros", costledger.db.fields.ExactField(null=True)),
                ("formula_micros", costledger.db.fields.ExactField(null=True)),
                ("deducted_micros", costledger.db.fields.ExactField()),
                ("calls", models.JSONField()),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "requests",
                "abstract": False,
                "base_manager_name": "across_guilds",
                "default_manager_name": "across_guilds",
                "indexes": [
                    models.Index(fields=["guild", "day", "correlation_id"], name="requests_by_day")
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("correlation_id", "guild"), name="request_once")
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Total",
            fields=[
                ("day", models.DateField()),
                ("bucket", costledger.db.fields.PortableUuidField()),
                ("key", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("operator_paid", models.BooleanField()),
                ("provider", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("model", costledger.db.fields.VerbatimField(max_length=200)),
                ("served_model", costledger.db.fields.VerbatimField(blank=True, max_length=200)),
                ("purpose", costledger.db.fields.VerbatimField(max_length=32)),
                ("verification", models.BooleanField()),
                ("analysis_kind", costledger.db.fields.VerbatimField(blank=True, max_length=8)),
                ("task", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("role", costledger.db.fields.VerbatimField(blank=True, max_length=16)),
                ("scan_id", costledger.db.fields.PortableUuidField(null=True)),
                ("outcome", costledger.db.fields.VerbatimField(max_length=16)),
                ("settled", models.BooleanField()),
                ("currency", costledger.db.fields.VerbatimField(blank=True, max_length=3)),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "guild",
                        "day",
                        "bucket",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("attempts", models.BigIntegerField()),
                ("dispatched", models.BigIntegerField()),
                ("covered", models.BigIntegerField()),
                ("input_known", models.BigIntegerField()),
                ("output_known", models.BigIntegerField()),
                ("input_tokens", costledger.db.fields.ExactField()),
                ("output_tokens", costledger.db.fields.ExactField()),
                ("cache_read_tokens", costledger.db.fields.ExactField()),
                ("cache_write_tokens", costledger.db.fields.ExactField()),
                ("long_cache_write_tokens", costledger.db.fields.ExactField()),
                ("cost_exact", costledger.db.fields.ExactField()),
                ("cost_micros", costledger.db.fields.ExactField()),
                ("hold_micros", costledger.db.fields.ExactField()),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "usage_totals",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "indexes": [models.Index(fields=["day"], name="totals_by_day")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Tracking",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("started_at", models.DateTimeField()),
                (
                    "guild",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="guilds.guild",
                    ),
                ),
            ],
            options={
                "db_table": "usage_tracking",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "constraints": [models.UniqueConstraint(fields=("guild",), name="tracking_once")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
    ]
