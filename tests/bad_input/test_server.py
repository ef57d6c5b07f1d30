import shutil
import sys
from pathlib import Path

import httpx
import pytest

from attempts.intake.gateway.bodies import zstd
from tests.support.cast import attempts
from tests.support.processes import COSTLEDGER, free_port, wait_until_up

MIB = 2**20
MEMORY_CAP_BYTES = 700 * MIB


def test_schemathesis_finds_no_server_error(server, admin, provider, spawn):
    (spawn.folder / "schemathesis.toml").write_text(
        '[parameters]\nguild = "tea"\nname = "admin"\nprovider = "jev"\n'
    )
    run = spawn.start(
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{server}/api/schema", "--header", f"Authorization: Bearer {admin.key}"),
        *("--checks", "not_a_server_error,response_schema_conformance", "--phases", "fuzzing"),
        *("--max-examples", "15", "--seed", "1", "--request-timeout", "20"),
        *("--include-path-regex", "^/api/"),
    )
    assert run.wait() == 0, run.log.read_text()


@pytest.mark.skipif(not shutil.which("prlimit"), reason="prlimit is not installed")
def test_huge_deep_and_dense_bodies_are_refused_under_a_memory_cap(spawn, admin, provider):
    port = free_port()
    spawn.start("prlimit", f"--data={MEMORY_CAP_BYTES}", *COSTLEDGER, "serve", "--port", port)
    client = httpx.Client(
        base_url=wait_until_up(f"http://127.0.0.1:{port}"), headers=admin.headers, timeout=30
    )
    dense = b"[" + b"[]," * (10 * MIB) + b"[]]"

    def status(path, content, **headers):
        try:
            return client.post(path, content=content, headers=headers).status_code
        except (httpx.WriteError, httpx.ReadError):  # It answered and hung up while we still sent.
            return 413

    for path, start in [
        ("/v1/systemone", b'{"model": "m", "questions":'),
        ("/api/g/tea/attempts/record", b'{"items":'),
        ("/api/g/tea/evaluations", b'{"comparisons": [{"state":'),
    ]:
        assert (
            status(path, bytes(33 * MIB)) == status(path, (bytes(MIB) for _ in range(999))) == 413
        )
        assert status(path, start + dense) == status(path, start + b"[" * 500_000) == 400
    bomb = zstd.compress(bytes(64 * MIB)) * 100
    assert status("/v1/systemone", bomb, **{"Content-Encoding": "zstd"}) == 413
    assert (
        status("/api/g/tea/reconcile", b"," * (19 * MIB))
        == status("/api/g/tea/reconcile", b"\n" * (19 * MIB))
        == 400
    )
    assert (client.get("/readyz").status_code, attempts()) == (200, [])
