"""The mode `student_only` admits named models only. Name those that have served as students."""

from django.db import migrations
from django.db.models import Sum

HOUSE = "@house"


def name_students(apps, schema_editor):
    limits, totals, hostings = (
        apps.get_model("attempts", name)._default_manager for name in ("Limit", "Total", "Hosting")
    )
    for limit in limits.all():
        if limit.values.get("mode") != "student_only":
            continue
        guild = {} if limit.guild_id == HOUSE else {"guild_id": limit.guild_id}
        served = totals.filter(role__in=["student", "shadow"], attempts__gt=0, **guild)
        if limit.guild_id == HOUSE or limit.scope == "ceiling":
            served = served.filter(key__startswith="service:")
        teachers = {hosting.settings.get("teacherModel") for hosting in hostings.filter(**guild)}
        by_use = served.values_list("model").annotate(calls=Sum("attempts")).order_by("-calls")
        if students := [model for model, _ in by_use if model not in teachers][:100]:
            limit.values["studentModels"] = students
            limit.save(update_fields=["values"])


class Migration(migrations.Migration):
    dependencies = [("attempts", "0008_refusals")]

    operations = [migrations.RunPython(name_students, migrations.RunPython.noop)]
