"""Limits and refusals as they were stored before they named models and keys."""

import json

BEFORE = "0007_list_prices"
OLD_ROWS = f"""
import uuid
from django.db import connection, models
from django.db.migrations.loader import MigrationLoader
from costledger import clock
from costledger.db.fields import ExactField
from guilds.directory import create_guild

apps = MigrationLoader(connection).project_state(("attempts", "{BEFORE}")).apps

def put(name, **values):
    table = apps.get_model("attempts", name)
    numbers = (models.BooleanField, models.IntegerField, ExactField)
    zeros = [each.name for each in table._meta.fields if isinstance(each, numbers)]
    zeros = [name for name in zeros if name != "id"]
    table._default_manager.create(guild_id="tea", **dict.fromkeys(zeros, 0) | values)

create_guild("tea", "Tea Room", "test")
put("Meter", period=str(clock.today()), scope="guild", refusals=4)
put("Limit", scope="guild", values=dict(mode="student_only"))
put("Hosting", settings=dict(teacherModel="big"))
for model, role in [("small", "student"), ("big", "student"), ("other", "teacher")]:
    put("Total", day=clock.today(), bucket=uuid.uuid4(), model=model, role=role, attempts=1)
"""


def test_refusals_are_kept_and_students_are_named(spawn, tmp_path):
    spawn.env |= {
        "DATABASE_URL": spawn.empty_database(),
        "COSTLEDGER_DATA_DIR": str(tmp_path / "data"),
    }
    for arguments in [
        ("migrate", "costledger"),
        ("migrate", "attempts", BEFORE),
        ("shell", "-v0", "-c", OLD_ROWS),
        ("migrate",),
        ("limits", "tea", "--status"),
    ]:
        result = spawn.run(*arguments)
        assert result.returncode == 0, result.stderr
    status = json.loads(result.stdout)
    assert [row["value"] for row in status["inForce"]] == ["student_only", ["small"]]
    assert [(row["limit"], row["today"]) for row in status["refusals"]] == [("A limit", 4)]
