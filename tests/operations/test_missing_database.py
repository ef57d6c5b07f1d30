"""Only commands that set things up create a database or keys."""

import shutil

import pytest
from django.db import connection


@pytest.fixture
def data(spawn, tmp_path):
    """The data folder of a machine with no settings. It does not exist yet."""
    spawn.env |= {"DATABASE_URL": "", "COSTLEDGER_DATA_DIR": str(tmp_path / "data")}
    return tmp_path / "data"


@pytest.mark.parametrize(
    "line",
    [
        "verify",
        "export tea",
        "backup copy.zip",
        "guild list",
        "limits --house",
        "receipt key",
        "receipt terms --house",
        "key create tea bot",
        "import_rates --house rates.csv --dry-run",
        "cost endpoint tea up",
    ],
)
def test_a_command_that_needs_data_fails_and_creates_nothing(spawn, data, tmp_path, line):
    result = spawn.run(*line.split(), MIGRATE_ON_START="1")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"There is no costledger database at {data}/costledger.sqlite3" in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("line", ["migrate --plan", "showmigrations"])
def test_djangos_own_readers_create_nothing(spawn, data, line):
    result = spawn.run(*line.split())
    assert result.returncode != 0 and "There is no file" in result.stderr
    assert not (data / "costledger.sqlite3").exists()


@pytest.mark.parametrize(
    "line",
    [
        "guild create tea --name Tea",
        "provider add p --protocol jev --base-url https://provider.example",
        "user ada --operator",
        "key create --service fleet",
        "import_rates --house rates.csv",
        "limits --house --set {}",
        "receipt terms --house --take-rate 0.25",
        "simulate trial --days 1 --requests 10",
    ],
)
def test_a_first_step_creates_the_database_and_the_keys(spawn, data, tmp_path, line):
    (tmp_path / "rates.csv").write_text("model,currency,perMillion\nm,USD,1\n")
    result = spawn.run(*line.split())
    assert result.returncode == 0, result.stderr
    assert (data / "costledger.sqlite3").exists()
    assert {path.name for path in data.glob("keys/[a-z]*")} == {"secret", "encryption", "signing"}


def test_verify_is_never_ok_for_an_empty_database(spawn, database, data, tmp_path):
    spawn.env["DATABASE_URL"] = url = spawn.empty_database()
    if connection.vendor == "sqlite":
        (tmp_path / url.rsplit("/")[-1]).touch()
    no_tables = spawn.run("verify")
    assert [path.name for path in tmp_path.iterdir() if path.stat().st_size] == []
    spawn.run("migrate")
    no_guilds = spawn.run("verify")
    assert (no_tables.returncode, no_guilds.returncode) == (2, 2)
    assert "no costledger database" in no_tables.stderr and "no guilds" in no_guilds.stderr
    assert not (data / "keys").exists()


def test_lost_keys_are_not_replaced_by_new_ones(spawn, data):
    spawn.run("guild", "create", "tea", "--name", "Tea")
    shutil.rmtree(data / "keys")
    for line in ("verify", "guild create coffee --name Coffee"):
        assert f"restore {data}/keys/secret" in spawn.run(*line.split()).stderr
    assert not (data / "keys").exists()


def test_a_file_that_is_no_database_is_named_as_such(spawn, data):
    data.mkdir()
    (data / "costledger.sqlite3").write_text("model,currency\n" * 100)
    assert spawn.run("verify").stderr == "error: The database failed: file is not a database\n"
