from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("attempts", "0005_unit_totals"),
        ("guilds", "0002_protocols"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(
                condition=models.Q(("completed_at__isnull", True)),
                fields=["guild", "completed_at", "started_at"],
                name="attempts_pending",
            ),
        ),
    ]
