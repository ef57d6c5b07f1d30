"""A revision's eleven columns of prices become one value, in the form that the API writes."""

from decimal import Decimal

from django.db import migrations, models

FIELDS = {
    "input": "perMillion",
    "output": "outputPerMillion",
    "cache_read": "cacheReadPerMillion",
    "cache_write": "cacheWritePerMillion",
    "long_cache_write": "longCacheWritePerMillion",
}
COLUMNS = [*FIELDS, "tier_above", *(f"tier_{column}" for column in FIELDS)]


def _amounts(rate, prefix):
    micros = ((field, getattr(rate, prefix + column)) for column, field in FIELDS.items())
    return {field: f"{Decimal(n).scaleb(-6).normalize():f}" for field, n in micros if n is not None}


def gather_prices(apps, schema_editor):
    rates = apps.get_model("pricing", "Rate")._default_manager
    revisions = list(rates.all())
    for rate in revisions:
        rate.prices = _amounts(rate, "")
        if rate.tier_above is not None:
            rate.prices["tier"] = _amounts(rate, "tier_") | {"above": rate.tier_above}
    rates.bulk_update(revisions, ["prices"], batch_size=200)


class Migration(migrations.Migration):
    dependencies = [("pricing", "0001_initial")]

    operations = [
        migrations.AddField("rate", "max_output_tokens", models.BigIntegerField(null=True)),
        migrations.AddField("rate", "prices", models.JSONField(null=True)),
        migrations.RunPython(gather_prices),
        migrations.AlterField("rate", "prices", models.JSONField()),
        *(migrations.RemoveField("rate", column) for column in COLUMNS),
    ]
