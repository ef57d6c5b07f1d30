from django.db import migrations, models

import guilds.models


class Migration(migrations.Migration):
    dependencies = [
        ("guilds", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="provider",
            name="protocol",
            field=models.CharField(choices=guilds.models.protocol_choices, max_length=16),
        ),
    ]
