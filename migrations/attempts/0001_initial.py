import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import costledger.clock
import costledger.db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("guilds", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="QuotaDay",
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
                "db_table": "usage_daily",
                "abstract": False,
                "default_manager_name": "across_guilds",
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
    ]
