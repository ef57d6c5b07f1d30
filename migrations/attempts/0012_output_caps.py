from django.db import migrations, models

import costledger.db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("attempts", "0011_hours_and_token_costs"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="added_cap",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="attempt",
            name="hold_fixed_micros",
            field=costledger.db.fields.ExactField(null=True),
        ),
        migrations.AddField(
            model_name="attempt",
            name="hold_per_token",
            field=costledger.db.fields.ExactField(null=True),
        ),
    ]
