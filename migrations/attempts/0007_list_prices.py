from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("attempts", "0006_pending_index"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="list_discount",
            field=models.SmallIntegerField(null=True),
        ),
    ]
