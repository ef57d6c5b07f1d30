from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("guilds", "0003_presets"),
    ]

    operations = [
        migrations.AddField(
            model_name="provider",
            name="aliases",
            field=models.JSONField(default=dict, editable=False),
        ),
    ]
