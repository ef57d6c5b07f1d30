import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import httpx
import pytest

from tests.support.cast import PROVIDER_SECRET, call
from tests.support.sdks import Sdks

NEW_KEY = "a new encryption key of 32 or more characters"


@pytest.fixture
def data(spawn, tmp_path):
    """The data folder of an SQLite deployment with the guild `tea`."""
    spawn.env |= {"DATABASE_URL": "", "COSTLEDGER_DATA_DIR": str(tmp_path / "data")}
    succeed(spawn, "guild create tea --name Tea")
    return tmp_path / "data"


def succeed(spawn, line, **env):
    result = spawn.run(*line.split(), **env)
    assert result.returncode == 0, result.stderr
    return result


def refusal(spawn, line, **env):
    result = spawn.run(*line.split(), **env)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def guilds_in(database):
    rows = sqlite3.connect(database).execute("SELECT id FROM guilds WHERE id <> '@house'")
    return sorted(guild for (guild,) in rows)


def test_a_backup_of_a_busy_server_serves_calls_on_another_machine(spawn, data, sandbox, tmp_path):
    succeed(spawn, f"provider add jev --protocol jev --base-url {sandbox.url}")
    spawn.run("credential", "set", "tea", "jev", stdin=PROVIDER_SECRET)
    key, server = succeed(spawn, "key create tea bot").stdout.strip(), spawn.serve()
    api = httpx.Client(base_url=server.url, headers={"Authorization": f"Bearer {key}"})

    def record():
        api.post("/api/g/tea/attempts/record", json={"items": [call(4321)]}).raise_for_status()

    record()
    with ThreadPoolExecutor() as pool:
        backup = pool.submit(succeed, spawn, "backup copy.zip")
        while not backup.done():
            record()
        backup.result()
    assert "is in use" in refusal(spawn, "restore copy.zip --replace")
    spawn.kill(server)

    spawn.env["COSTLEDGER_DATA_DIR"] = str(elsewhere := tmp_path / "elsewhere")
    assert "revoked after the backup work again" in succeed(spawn, "restore copy.zip").stderr
    assert succeed(spawn, "verify").stdout.startswith("ok")
    assert ",4321," in succeed(spawn, "export tea").stdout
    Sdks(spawn.serve().url, key).ask_jev()
    assert sandbox.seen[0].request.headers["authorization"] == f"Bearer {PROVIDER_SECRET}"
    private = [tmp_path / "copy.zip", elsewhere / "costledger.sqlite3", elsewhere / "keys/signing"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in private} == {0o600}


def test_nothing_is_overwritten(spawn, data, tmp_path):
    succeed(spawn, "backup copy.zip")
    saved = (tmp_path / "copy.zip").read_bytes()
    shutil.rmtree(data)
    succeed(spawn, "guild create coffee --name Coffee")
    later_key = (data / "keys/signing").read_text()
    assert "copy.zip exists" in refusal(spawn, "backup copy.zip")
    assert "no folder absent" in refusal(spawn, "backup absent/copy.zip")
    assert "Add --replace" in refusal(spawn, "restore copy.zip")
    assert (tmp_path / "copy.zip").read_bytes() == saved

    succeed(spawn, "restore copy.zip --replace")
    [replaced] = (data / "backups").iterdir()
    assert succeed(spawn, "guild list").stdout == "tea\tTea\tactive\n"
    assert guilds_in(replaced / "costledger.sqlite3") == ["coffee"]
    assert (replaced / "signing").read_text() == later_key


def test_a_damaged_database_and_its_log_are_replaced(spawn, data):
    succeed(spawn, "backup copy.zip")
    for name in ("costledger.sqlite3", "costledger.sqlite3-wal"):
        (data / name).write_bytes(b"damaged" * 1000)
    assert "not a database" in refusal(spawn, "backup later.zip")
    succeed(spawn, "restore copy.zip --replace")
    assert succeed(spawn, "verify").stdout.startswith("ok")


def test_a_bad_backup_changes_nothing(spawn, data, tmp_path):
    succeed(spawn, "backup copy.zip")
    succeed(spawn, "guild create coffee --name Coffee")
    whole = (tmp_path / "copy.zip").read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[:-100])
    (tmp_path / "changed.zip").write_bytes(whole[:1000] + bytes(50) + whole[1050:])
    ZipFile(tmp_path / "other.zip", "w").close()
    for name in ("cut", "changed", "other"):
        assert "is damaged, or was not made by" in refusal(spawn, f"restore {name}.zip --replace")
    assert "No such file" in refusal(spawn, "restore absent.zip --replace")
    assert "COSTLEDGER_SIGNING_KEY is not the backup's key" in refusal(
        spawn, "restore copy.zip --replace", COSTLEDGER_SIGNING_KEY=NEW_KEY
    )
    assert guilds_in(data / "costledger.sqlite3") == ["coffee", "tea"]


def test_a_backup_needs_the_right_keys_and_keeps_those_being_rotated(spawn, data, tmp_path):
    old, new = (data / "keys/encryption").read_text(), {"COSTLEDGER_ENCRYPTION_KEY": NEW_KEY}
    assert "is not the key" in refusal(spawn, "backup copy.zip", **new)
    succeed(spawn, "backup copy.zip", **new, COSTLEDGER_OLD_KEYS=old)
    shutil.rmtree(data)
    assert f"COSTLEDGER_OLD_KEYS from {data}/keys/old" in succeed(spawn, "restore copy.zip").stderr
    assert (data / "keys/encryption").read_text() == NEW_KEY
    succeed(spawn, "verify", COSTLEDGER_OLD_KEYS=(data / "keys/old").read_text())


def test_an_outdated_schema_is_backed_up_as_it_is(spawn, data):
    succeed(spawn, "migrate reports zero")
    succeed(spawn, "backup copy.zip", MIGRATE_ON_START="1")
    assert "out of date" in refusal(spawn, "verify")


@pytest.mark.parametrize("line", ["backup copy.zip", "restore copy.zip"])
def test_another_database_is_sent_to_its_own_tools(spawn, line):
    message = refusal(spawn, line, DATABASE_URL="postgres://127.0.0.1:1/none")
    assert "Use pg_dump and pg_restore, and keep the three keys" in message
