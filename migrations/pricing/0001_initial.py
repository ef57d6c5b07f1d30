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
            name="Rate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("model", costledger.db.fields.VerbatimField(max_length=200)),
                ("provider", costledger.db.fields.VerbatimField(blank=True, max_length=64)),
                ("revision", models.PositiveIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("effective_at", models.DateTimeField()),
                ("note", models.CharField(blank=True, max_length=500)),
                ("created_at", models.DateTimeField(default=costledger.clock.now)),
                ("created_by", models.CharField(max_length=200)),
                ("input", models.BigIntegerField()),
                ("output", models.BigIntegerField(null=True)),
                ("cache_read", models.BigIntegerField(null=True)),
                ("cache_write", models.BigIntegerField(null=True)),
                ("long_cache_write", models.BigIntegerField(null=True)),
                ("tier_above", models.BigIntegerField(null=True)),
                ("tier_input", models.BigIntegerField(null=True)),
                ("tier_output", models.BigIntegerField(null=True)),
                ("tier_cache_read", models.BigIntegerField(null=True)),
                ("tier_cache_write", models.BigIntegerField(null=True)),
                ("tier_long_cache_write", models.BigIntegerField(null=True)),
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
                "verbose_name": "rate revision",
                "db_table": "rates",
                "abstract": False,
                "base_manager_name": "across_guilds",
                "default_manager_name": "across_guilds",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("guild", "model", "provider", "revision"), name="revision_once"
                    )
                ],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
    ]
