import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import costledger.clock
import costledger.db.fields

IMPORTED = "Imported from "


def name_sheets(apps, schema_editor):
    """Until now only its note said where a revision came from. It matters for scheduled ones."""
    rates = apps.get_model("pricing", "Rate")._default_manager
    ahead = rates.filter(note__startswith=IMPORTED, effective_at__gt=models.F("created_at"))
    for note in set(ahead.values_list("note", flat=True)):
        name = note.removeprefix(IMPORTED)
        sheet = "genai-prices" if name.startswith("genai-prices (") else name[:200]
        ahead.filter(note=note).update(sheet=sheet)


class Migration(migrations.Migration):
    dependencies = [
        ("guilds", "0004_aliases"),
        ("pricing", "0003_list_prices"),
    ]

    operations = [
        migrations.AddField(
            model_name="rate",
            name="sheet",
            field=costledger.db.fields.VerbatimField(blank=True, max_length=200),
        ),
        migrations.RunPython(name_sheets),
        migrations.CreateModel(
            name="Withdrawal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("retires", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=costledger.clock.now)),
                ("created_by", models.CharField(max_length=200)),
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
                (
                    "rate",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="pricing.rate",
                    ),
                ),
            ],
            options={
                "db_table": "rate_withdrawals",
                "abstract": False,
                "base_manager_name": "across_guilds",
                "default_manager_name": "across_guilds",
                "indexes": [models.Index(fields=["guild"], name="withdrawals_of_guild")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
    ]
