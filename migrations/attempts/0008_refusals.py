"""Refusals are counted by key and limit, and a failed alert keeps its reason."""

import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import costledger.db.fields


def keep_counts(apps, schema_editor):
    """Format 1 counted a guild's refusals in its day's meter, with neither key nor limit."""
    count = apps.get_model("attempts", "RefusalCount")
    meters = apps.get_model("attempts", "Meter")._default_manager.filter(refusals__gt=0)
    rows = [
        count(guild_id=guild_id, day=day, title="A limit", by_operator=False, calls=calls)
        for guild_id, day, calls in meters.values_list("guild_id", "period", "refusals")
    ]
    count._default_manager.bulk_create(rows, batch_size=500, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [
        ("attempts", "0007_list_prices"),
        ("guilds", "0004_aliases"),
    ]

    operations = [
        migrations.AddField(
            model_name="alertchannel",
            name="failure",
            field=models.CharField(blank=True, max_length=200),
        ),
        migrations.AddField(
            model_name="alertchannel",
            name="tried_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="event",
            name="failures",
            field=models.JSONField(default=dict),
        ),
        migrations.CreateModel(
            name="RefusalCount",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "guild",
                        "day",
                        "key",
                        "title",
                        "code",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("day", models.DateField()),
                ("key", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("title", costledger.db.fields.VerbatimField(max_length=128)),
                ("code", costledger.db.fields.VerbatimField(blank=True, max_length=32)),
                ("by_operator", models.BooleanField()),
                ("calls", models.BigIntegerField()),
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
                "db_table": "refusal_counts",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "indexes": [models.Index(fields=["day"], name="refusals_by_day")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.RunPython(keep_counts, migrations.RunPython.noop),
        # With a default, so that going back can add the column again.
        migrations.AlterField("meter", "refusals", models.BigIntegerField(default=0)),
        migrations.RemoveField(
            model_name="meter",
            name="refusals",
        ),
    ]
