"""Sets aside what `usage_daily` held before attempts were tracked, and marks that moment."""

from django.db import migrations

from costledger import clock


def take_snapshot(apps, schema_editor):
    # The originals stay, because the quota goes on counting in them.
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO usage_legacy (guild_id, day, calls, input_tokens)"
            " SELECT guild_id, day, calls, input_tokens FROM usage_daily"
        )
    Guild, Tracking = apps.get_model("guilds", "Guild"), apps.get_model("attempts", "Tracking")
    now = clock.now()
    markers = [
        Tracking(guild_id=id, started_at=now) for id in Guild.objects.values_list("id", flat=True)
    ]
    Tracking._default_manager.bulk_create(markers, batch_size=500)


class Migration(migrations.Migration):
    dependencies = [("attempts", "0002_ledger")]

    operations = [migrations.RunPython(take_snapshot)]
