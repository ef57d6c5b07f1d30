"""Running totals learn of costs that need no input tokens, and of lines in other units."""

import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models
from django.db.models import Case, F, When

import costledger.db.fields


def count_known(apps, schema_editor):
    """In format 1, usage was known if the input count was, and had a cost if it had a currency."""
    apps.get_model("attempts", "Total")._default_manager.update(
        usage_known=F("input_known"),
        costed=Case(
            When(currency="", then=0),
            default=F("input_known"),
            output_field=models.BigIntegerField(),
        ),
    )


class Migration(migrations.Migration):
    dependencies = [("attempts", "0004_units"), ("guilds", "0001_initial")]

    operations = [
        migrations.AddField(
            "total", "usage_known", models.BigIntegerField(default=0), preserve_default=False
        ),
        migrations.AddField(
            "total", "costed", models.BigIntegerField(default=0), preserve_default=False
        ),
        migrations.RunPython(count_known, migrations.RunPython.noop),
        migrations.CreateModel(
            name="LineTotal",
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
                        "unit",
                        "line_model",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("unit", costledger.db.fields.VerbatimField(max_length=48)),
                ("line_model", costledger.db.fields.VerbatimField(blank=True, max_length=200)),
                ("thousandths", costledger.db.fields.ExactField()),
                ("lines", models.BigIntegerField()),
                ("priced", models.BigIntegerField()),
                ("cost_exact", costledger.db.fields.ExactField()),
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
                "db_table": "usage_line_totals",
                "abstract": False,
                "default_manager_name": "across_guilds",
                "indexes": [models.Index(fields=["day"], name="line_totals_by_day")],
            },
            managers=[
                ("across_guilds", django.db.models.manager.Manager()),
            ],
        ),
    ]
