import json

from django.db import migrations, models

import costledger.db.fields


def record_the_key_so_far(apps, schema_editor):
    """Until now the key could not change, so the latest receipt speaks for all."""
    receipts = apps.get_model("reports", "StoredReceipt")._base_manager
    if last_day := receipts.aggregate(day=models.Max("day"))["day"]:
        document = receipts.filter(day=last_day).values_list("document", flat=True).first()
        apps.get_model("reports", "SigningKey").objects.create(
            public_key=json.loads(document)["publicKey"], last_day=last_day
        )


class Migration(migrations.Migration):
    dependencies = [("reports", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="SigningKey",
            fields=[
                (
                    "public_key",
                    costledger.db.fields.VerbatimField(
                        max_length=64, primary_key=True, serialize=False
                    ),
                ),
                ("last_day", models.DateField()),
            ],
            options={"db_table": "signing_keys"},
        ),
        migrations.RunPython(record_the_key_so_far, migrations.RunPython.noop),
    ]
