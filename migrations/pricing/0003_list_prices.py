import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import costledger.db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("guilds", "0003_presets"),
        ("pricing", "0002_lines"),
    ]

    operations = [
        migrations.CreateModel(
            name="Listing",
            fields=[
                (
                    "vendor",
                    costledger.db.fields.VerbatimField(
                        max_length=64, primary_key=True, serialize=False
                    ),
                ),
                ("model_ids", models.JSONField(default=list)),
                ("clauses", models.JSONField(default=list)),
                ("source", models.CharField(max_length=200)),
                ("taken_at", models.DateTimeField()),
            ],
            options={
                "db_table": "price_listings",
            },
        ),
        migrations.CreateModel(
            name="Discount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("provider", costledger.db.fields.VerbatimField(max_length=48)),
                ("basis_points", models.PositiveSmallIntegerField()),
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
                "db_table": "discounts",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "constraints": [
                    models.UniqueConstraint(fields=("guild", "provider"), name="discount_once")
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
    ]
