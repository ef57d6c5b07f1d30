from django.db import migrations, models

import costledger.clock
import costledger.db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("guilds", "0004_aliases"),
    ]

    operations = [
        migrations.CreateModel(
            name="Submission",
            fields=[
                (
                    "digest",
                    costledger.db.fields.VerbatimField(
                        max_length=64, primary_key=True, serialize=False
                    ),
                ),
                ("at", models.DateTimeField(db_index=True, default=costledger.clock.now)),
                ("sealed_answer", models.TextField(blank=True)),
            ],
            options={
                "db_table": "form_submissions",
            },
        ),
    ]
