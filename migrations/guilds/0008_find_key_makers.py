from django.conf import settings
from django.db import migrations


def find_makers(apps, schema_editor):
    """The audit log knows who made each key. The latest record of a name is its present key's."""
    keys = apps.get_model("guilds", "ApiKey")._default_manager
    records = apps.get_model("guilds", "AuditRecord")._default_manager
    users = apps.get_model(settings.AUTH_USER_MODEL)._default_manager
    made = records.filter(action="key.created").order_by("pk")
    actors = {
        (guild_id, details["name"]): actor
        for guild_id, details, actor in made.values_list("guild_id", "details", "actor")
    }
    user_ids = dict(users.values_list("username", "pk"))
    for (guild_id, name), actor in actors.items():
        key = keys.filter(guild_id=guild_id, name=name)
        key.update(created_by=actor, maker_id=user_ids.get(actor))


class Migration(migrations.Migration):
    dependencies = [("guilds", "0007_key_makers")]

    operations = [migrations.RunPython(find_makers, migrations.RunPython.noop)]
