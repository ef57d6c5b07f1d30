import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import costledger.db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("attempts", "0009_student_models"),
        ("guilds", "0004_aliases"),
    ]

    operations = [
        migrations.CreateModel(
            name="AwaitedWork",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "guild",
                        "attempt_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("attempt_id", costledger.db.fields.PortableUuidField()),
                ("provider", costledger.db.fields.VerbatimField(max_length=48)),
                ("object_id", costledger.db.fields.VerbatimField(max_length=200)),
                ("awaiting", models.JSONField()),
                ("next_check_at", models.DateTimeField(db_index=True)),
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
                "db_table": "awaited_work",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "indexes": [models.Index(fields=["guild", "object_id"], name="work_by_object")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="StoredObject",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "guild",
                        "provider",
                        "object_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("provider", costledger.db.fields.VerbatimField(max_length=48)),
                ("object_id", costledger.db.fields.VerbatimField(max_length=500)),
                ("kept_until", models.DateField(null=True)),
                ("tokens", models.BigIntegerField(null=True)),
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
                "db_table": "stored_objects",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "indexes": [models.Index(fields=["guild", "kept_until"], name="objects_by_expiry")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
    ]
