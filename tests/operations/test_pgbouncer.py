"""Behind a pooler in transaction mode, where each transaction may get another session."""

import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from django.db import connection

from tests.support.cast import wait_for
from tests.support.processes import free_port
from tests.support.sdks import Sdks

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")

pytestmark = pytest.mark.skipif(
    connection.vendor != "postgresql" or not PGBOUNCER, reason="needs PostgreSQL and pgbouncer"
)


@pytest.fixture
def pooled(database, spawn, tmp_path):
    """Processes get an empty database through three shared sessions."""
    direct, port = urlsplit(spawn.empty_database()), free_port()
    password = f"password={direct.password}" if direct.password else ""
    (tmp_path / "pgbouncer.ini").write_text(
        "[databases]\n"
        f"* = host={direct.hostname} port={direct.port or 5432} user={direct.username} {password}\n"
        "[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    spawn.start(PGBOUNCER, *(["--user", "nobody"] if os.getuid() == 0 else []), "pgbouncer.ini")

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    wait_for(listens)
    spawn.env["DATABASE_URL"] = f"postgres://anyone@127.0.0.1:{port}{direct.path}"
    return spawn


def test_two_workers_share_a_pool(pooled, sandbox):
    def run(*arguments, **options):
        result = pooled.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    with ThreadPoolExecutor(20) as threads:
        outputs = list(threads.map(run, ["migrate"] * 2))
        assert sum("No migrations to apply" in output for output in outputs) == 1
        run("guild", "create", "tea", "--name", "Tea Room")
        url = sandbox.base_url("openai")
        run("provider", "add", "openai", "--protocol", "openai", "--base-url", url)
        run("credential", "set", "tea", "openai", stdin="secret")
        key = run("key", "create", "tea", "me", "--role", "admin").strip()
        sdks = Sdks(pooled.serve("--workers", 2).url, key)
        headers = {"X-Costledger-Task": "it's $1 or $2"}
        replies = list(threads.map(lambda _: sdks.post(headers=headers), range(100)))
    assert [reply.status_code for reply in replies] == [200] * 100
    assert "commit failed" not in pooled.logs()
    assert run("verify").startswith("ok")
