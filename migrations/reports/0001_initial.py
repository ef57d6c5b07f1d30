import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import costledger.db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("guilds", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoredReceipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("day", models.DateField()),
                ("document", models.TextField()),
                ("chunks", models.JSONField()),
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
                "db_table": "receipts",
                "abstract": False,
                "base_manager_name": "across_guilds",
                "default_manager_name": "across_guilds",
                "constraints": [
                    models.UniqueConstraint(fields=("guild", "key", "day"), name="sealed_once")
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
    ]
