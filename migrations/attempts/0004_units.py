"""Two nullable columns with no default, which each database adds without rewriting a row."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("attempts", "0003_legacy_snapshot")]

    operations = [
        migrations.AddField("attempt", "units", models.JSONField(null=True)),
        migrations.AddField("attempt", "details", models.JSONField(null=True)),
    ]
