import uuid

from django.db import migrations, models

import costledger.db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Counter",
            fields=[
                ("name", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("value", models.BigIntegerField()),
            ],
            options={
                "db_table": "counters",
            },
        ),
        migrations.CreateModel(
            name="Deployment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key_fingerprints", models.JSONField(default=dict)),
                ("access_stamp", costledger.db.fields.PortableUuidField(default=uuid.uuid4)),
            ],
            options={
                "db_table": "deployment",
            },
        ),
    ]
