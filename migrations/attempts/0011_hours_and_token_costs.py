"""Totals by the hour and by token, which `catch_up` fills in, and an index that knows costs."""

import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import costledger.db.fields
import costledger.db.ordering


class Migration(migrations.Migration):
    dependencies = [
        ("attempts", "0010_stored_objects"),
        ("guilds", "0004_aliases"),
    ]

    operations = [
        migrations.CreateModel(
            name="HourTotal",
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
                        "hour",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("hour", models.SmallIntegerField()),
                ("attempts", models.BigIntegerField()),
                ("covered", models.BigIntegerField()),
                ("usage_known", models.BigIntegerField()),
                ("costed", models.BigIntegerField()),
                ("input_known", models.BigIntegerField()),
                ("output_known", models.BigIntegerField()),
                ("input_tokens", costledger.db.fields.ExactField()),
                ("output_tokens", costledger.db.fields.ExactField()),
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
                "db_table": "usage_hour_totals",
                "abstract": False,
                "default_manager_name": "across_guilds",
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="attempt",
            name="attempts_by_bucket",
        ),
        migrations.AddField(
            model_name="total",
            name="cache_read_exact",
            field=costledger.db.fields.ExactField(default=0),
        ),
        migrations.AddField(
            model_name="total",
            name="cache_saved_exact",
            field=costledger.db.fields.ExactField(default=0),
        ),
        migrations.AddField(
            model_name="total",
            name="cache_write_exact",
            field=costledger.db.fields.ExactField(default=0),
        ),
        migrations.AddField(
            model_name="total",
            name="input_exact",
            field=costledger.db.fields.ExactField(default=0),
        ),
        migrations.AddField(
            model_name="total",
            name="itemized",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="total",
            name="output_exact",
            field=costledger.db.fields.ExactField(default=0),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=costledger.db.ordering.ExactIndex(
                fields=["bucket", "guild", "day", "covered", "cost_micros", "id"],
                name="attempts_by_bucket",
            ),
        ),
    ]
