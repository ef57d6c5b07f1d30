from django.db import migrations, models

import guilds.models


class Migration(migrations.Migration):
    dependencies = [
        ("guilds", "0002_protocols"),
    ]

    operations = [
        migrations.AddField(
            model_name="credential",
            name="is_default",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="provider",
            name="list_prices",
            field=models.BooleanField(
                default=False,
                help_text="Use the preset's list prices for models that have no rate.",
            ),
        ),
        migrations.AddField(
            model_name="provider",
            name="preset",
            field=models.CharField(blank=True, choices=guilds.models.preset_choices, max_length=32),
        ),
    ]
