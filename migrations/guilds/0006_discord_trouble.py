from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("guilds", "0005_submissions"),
    ]

    operations = [
        migrations.AddField(
            model_name="discordlink",
            name="trouble",
            field=models.CharField(
                blank=True,
                choices=[
                    ("unreachable", "Unreachable"),
                    ("limited", "Limited"),
                    ("expired", "Expired"),
                ],
                max_length=16,
            ),
        ),
    ]
