import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("guilds", "0004_aliases"),
        ("reports", "0002_signing_keys"),
    ]

    operations = [
        migrations.CreateModel(
            name="ShownPage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "guild",
                        "name",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField(max_length=16)),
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
                "db_table": "shown_pages",
                "abstract": False,
                "default_manager_name": "across_guilds",
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
    ]
