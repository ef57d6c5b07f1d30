import json
import shutil
import sqlite3
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import pytest
from django.db import connection

from costledger import clock
from tests.support.cast import call, set_rate
from tests.support.processes import CELERY, COSTLEDGER, database_url

FIRST_SCHEMA_DATA = f"""
from django.db import connection
from guilds.directory import create_guild
from guilds.keys import digest
create_guild("tea", "Tea Room", "test")
connection.cursor().execute(
    "INSERT INTO guild_keys (guild_id, name, role, digest, created_at) VALUES ('tea', 'admin', 'admin', %s, '2026-01-01 00:00:00')",
    [digest("cl_old")],
)
print("cl_old")
connection.cursor().execute(
    "INSERT INTO usage_daily (guild_id, day, calls, input_tokens) VALUES ('tea', '{clock.today()}', 4, 900)"
)
"""


@pytest.fixture
def empty(spawn, database, tmp_path):
    spawn.env |= {
        "DATABASE_URL": spawn.empty_database(),
        "COSTLEDGER_DATA_DIR": str(tmp_path / "data"),
    }
    return spawn


def test_two_migrations_at_once_both_succeed(empty):
    both = [empty.start(*COSTLEDGER, "migrate") for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert empty.logs().count("Applying attempts.0003") == 1
    assert empty.run("guild", "list").returncode == 0


def test_interrupted_after_each_statement_it_ends_like_a_clean_run(empty):
    def outcome(*arguments):
        module = "tests.operations.interrupted_migrate"
        process = empty.start(
            sys.executable, "-m", module, *arguments, DATABASE_URL=empty.empty_database()
        )
        assert process.wait() == 0, process.log.read_text()
        return json.loads(process.log.read_text())

    clean, interrupted = outcome("--clean"), outcome()
    assert interrupted["kills"] > 100
    assert interrupted["legacy"] == clean["legacy"] == [["tea", 7]]
    assert interrupted["schema"] == clean["schema"]


def test_upgrading_the_first_schema(empty, tmp_path):
    for target in (["costledger"], ["attempts", "0001"]):
        empty.run("migrate", *target)
    key = empty.run("shell", "-v0", "-c", FIRST_SCHEMA_DATA).stdout.strip()
    worker = empty.start(*CELERY, "worker")
    assert (worker.wait(60), "Run `costledger migrate`" in worker.log.read_text()) == (2, True)
    if connection.vendor == "sqlite":
        server = empty.serve()
        [copy] = (tmp_path / "data/backups").iterdir()
        assert sqlite3.connect(copy).execute("SELECT calls FROM usage_daily").fetchall() == [(4,)]
    else:
        assert "Run `costledger migrate`" in empty.run("serve").stderr
        server = empty.serve(MIGRATE_ON_START="1")

    api = httpx.Client(
        base_url=f"{server.url}/api/g/tea", headers={"Authorization": f"Bearer {key}"}
    )
    api.put("/limits", json={"dailyAttempts": 5})
    api.post("/attempts/record", json={"items": [call(11)]})
    refused = api.post("/attempts/reserve", json={"items": [{"id": call()["id"], "model": "m"}]})
    assert refused.json()["items"][0]["refused"] == "quota_exceeded"
    report = api.get("/analytics/summary").json()
    assert report["legacy"] == {"calls": 4, "inputTokens": "900"}
    assert [(bucket["attempts"], bucket["inputTokens"]) for bucket in report["buckets"]] == [
        (1, "11")
    ]
    assert empty.run("verify").returncode == 0


def test_a_backup_restored_by_the_documented_steps_passes_verify(spawn, bot, tmp_path):
    set_rate(perMillion="999999999")
    bot.record(call(2**53 - 1), call(None), call(model="M "))
    source, target, dump = database_url(), spawn.empty_database(), tmp_path / "costledger.dump"
    if connection.vendor == "postgresql":
        steps = [
            f"pg_dump --format=custom --file={dump} {source}",
            f"pg_restore --no-owner --dbname={target} {dump}",
        ]
    elif connection.vendor == "mysql":
        url = urlsplit(source)
        login = f"--host={url.hostname} --port={url.port or 3306} --user={url.username} --password={url.password or ''}"
        steps = [
            f"mysqldump {login} --single-transaction {url.path[1:]} > {dump}",
            f"mysql {login} {urlsplit(target).path[1:]} < {dump}",
        ]
    else:
        steps = [
            f"sqlite3 {connection.settings_dict['NAME']} '.backup {dump}'",
            f"cp {dump} {urlsplit(target).path[1:]}",
        ]
    if not shutil.which(tool := steps[0].split()[0]):
        pytest.skip(f"{tool} is not installed")
    for step in steps:
        subprocess.run(step, shell=True, check=True)
    assert (
        spawn.run("verify", DATABASE_URL=target).stdout
        == "ok: costs and totals agree in 1 guild(s)\n"
    )
    assert (
        spawn.run("export", "tea", DATABASE_URL=target).stdout == spawn.run("export", "tea").stdout
    )
