"""The command line, in real processes."""

import re
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from django.db import connection

from costledger.runtime import startup
from tests.support import provider as act
from tests.support.cast import PROVIDER_SECRET, attempts, wait_for
from tests.support.sdks import Sdks

NEW_KEY = "a new encryption key of 32 or more characters"


@pytest.fixture
def fresh(spawn, tmp_path):
    """A machine with no settings and no data."""
    spawn.env |= {"DATABASE_URL": "", "COSTLEDGER_DATA_DIR": str(tmp_path / "data")}
    return spawn


def test_from_nothing_to_a_metered_call(fresh, sandbox, tmp_path):
    server = fresh.serve()
    link = wait_for(lambda: re.search(r"http\S+/accounts/password/\S+", server.log.read_text()))[0]
    assert "Choose a password" in httpx.Client(follow_redirects=True).get(link).text
    (tmp_path / "rates.csv").write_text("model,currency,perMillion\njev-latest,USD,0.042\n")
    for arguments in (
        ["guild", "create", "tea", "--name", "Tea Room"],
        ["provider", "add", "jev", "--protocol", "jev", "--base-url", sandbox.url],
        ["credential", "set", "tea", "jev"],
        ["import_rates", "tea", "rates.csv"],
    ):
        assert fresh.run(*arguments, stdin=f"{PROVIDER_SECRET}\n").returncode == 0
    sandbox.script(act.with_usage({"input_tokens": 300, "output_tokens": 1}))
    Sdks(
        server.url, fresh.run("key", "create", "tea", "bot", "--role", "client").stdout.strip()
    ).ask_jev()
    assert ",300,USD,13," in fresh.run("export", "tea").stdout
    private = [
        tmp_path / "data",
        tmp_path / "data/costledger.sqlite3",
        tmp_path / "data/keys/secret",
    ]
    assert [stat.S_IMODE(path.stat().st_mode) for path in private] == [0o700, 0o600, 0o600]
    assert {path.suffix for path in tmp_path.iterdir()} == {"", ".log", ".csv"}
    assert "port is in use" in fresh.run("serve", "--port", server.url.split(":")[-1]).stderr


def test_the_demo(fresh):
    demo = fresh.serve(command="demo", DATABASE_URL="postgres://127.0.0.1:1/not-for-the-demo")
    key = wait_for(lambda: re.search(r"Bearer (cl_[\w-]+)", demo.log.read_text()))[1]
    assert (
        int(Sdks(demo.url, key).ask_jev().raw_http_response.headers["x-costledger-cost-micros"]) > 0
    )
    report = httpx.get(
        f"{demo.url}/api/g/demo/analytics/daily?range=90d",
        headers={"Authorization": f"Bearer {key}"},
    )
    assert len({bucket["key"] for bucket in report.json()["buckets"]}) == 90


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["guild", "create", "no spaces", "--name", "x"], {}, "1 to 32 letters"),
        (["guild", "create", "x"], {}, "--name"),
        (["gild"], {}, "no command 'gild'"),
        (["verify"], {"DATABASE_URL": "foo"}, "Expected postgres://"),
        (["key", "create", "nowhere", "bot"], {}, "no guild 'nowhere'"),
        (["provider", "add", "p", "--protocol", "jev", "--base-url", "host"], {}, "https://"),
        (["backfill", "tea", "missing.jsonl"], {}, "missing.jsonl: No such file"),
        (["verify"], {"DATABASE_URL": "oracle://host/name"}, "DATABASE_URL"),
        (["verify"], {"DATABASE_URL": "postgres://127.0.0.1:1/x"}, "The database failed"),
        (
            ["verify"],
            {"COSTLEDGER_CALL_DEADLINE_SECONDS": "soon"},
            "COSTLEDGER_CALL_DEADLINE_SECONDS",
        ),
        (
            ["verify"],
            {"COSTLEDGER_ENCRYPTION_KEY": NEW_KEY},
            "COSTLEDGER_ENCRYPTION_KEY is not the key",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause_and_exits_2(guild, spawn, arguments, env, cause):
    startup.prepare()
    result = spawn.run(*arguments, **env)
    assert (result.returncode, result.stdout, result.stderr[:7]) == (2, "", "error: ")
    assert cause in result.stderr


def test_help_lists_our_commands_and_touches_no_data(fresh, tmp_path):
    listing = fresh.run("--help").stdout
    assert "  import_rates " in listing and "startproject" not in listing
    assert not (tmp_path / "data").exists()


def test_check_deploy_is_clean_behind_https(fresh):
    result = fresh.run(
        "check", "--deploy", "--fail-level", "WARNING", COSTLEDGER_URL="https://costs.example"
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_the_encryption_key_can_be_rotated(fresh, sandbox, tmp_path):
    fresh.run("provider", "add", "jev", "--protocol", "jev", "--base-url", sandbox.url)
    fresh.run("guild", "create", "tea", "--name", "Tea Room")
    fresh.run("credential", "set", "tea", "jev", stdin=PROVIDER_SECRET)
    key, old = (
        fresh.run("key", "create", "tea", "bot").stdout.strip(),
        (tmp_path / "data/keys/encryption").read_text(),
    )
    assert (
        "Re-encrypted 1"
        in fresh.run(
            "rotate_keys", COSTLEDGER_ENCRYPTION_KEY=NEW_KEY, COSTLEDGER_OLD_KEYS=old
        ).stdout
    )
    assert fresh.run("verify").returncode == 2
    Sdks(fresh.serve(COSTLEDGER_ENCRYPTION_KEY=NEW_KEY).url, key).ask_jev()
    assert sandbox.seen[0].request.headers["authorization"] == f"Bearer {PROVIDER_SECRET}"


def refuses_connections(url):
    with suppress(httpx.TransportError):
        return not httpx.get(f"{url}/healthz", timeout=2)
    return True


def test_on_sigterm_calls_in_flight_end_and_are_committed(spawn, bot, provider):
    server = spawn.serve()
    provider.script(gate := act.Gate(), gate)
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(
            f"{server.url}/v1/embeddings", json={"model": "m"}, headers=bot.headers, timeout=1
        )
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Sdks(server.url, bot.key).post)
        wait_for(lambda: len(provider.seen) == 2)
        server.send_signal(signal.SIGTERM)
        wait_for(lambda: refuses_connections(server.url))
        gate.open()
    assert (waiting.result().status_code, server.wait(30)) == (200, 0)
    assert [entry.outcome for entry in attempts()] == ["success", "success"]


def test_web_processes_leave_when_their_parent_is_killed(spawn, database):
    server = spawn.serve()
    server.kill()
    assert wait_for(lambda: refuses_connections(server.url))


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has no server to lose")
def test_processes_reconnect_after_losing_the_database(spawn, bot, admin, provider):
    server = spawn.serve()
    sdks, summary = Sdks(server.url, bot.key), f"{server.url}/api/g/tea/analytics/summary"
    assert sdks.post().is_success and httpx.get(summary, headers=admin.headers).is_success
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
        else:
            cursor.execute(
                "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id > CONNECTION_ID()"
            )
            for (other,) in cursor.fetchall():
                cursor.execute(f"KILL {other}")
    assert sdks.post().is_success and httpx.get(summary, headers=admin.headers).is_success
    assert len(attempts()) == len(provider.seen) == 2


def test_metrics_add_up_over_workers(spawn, bot, provider):
    token = "a token for the scraper"
    servers = [spawn.serve(COSTLEDGER_METRICS_TOKEN=token) for _ in range(2)]
    for server in servers:
        Sdks(server.url, bot.key).post()

    def scrape(server):
        return httpx.get(f"{server.url}/metrics", headers={"Authorization": f"Bearer {token}"}).text

    def commits(server):
        return float(re.search(r"costledger_commit_seconds_count (\S+)", scrape(server))[1])

    wait_for(lambda: all(commits(server) >= 4 for server in servers))
    assert 'costledger_attempts_today{outcome="success"} 2.0' in scrape(servers[0])
    assert httpx.get(f"{servers[0].url}/metrics").status_code == 401
