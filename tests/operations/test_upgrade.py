"""What the release with format 1 stored, made by that release's own code, opens whole."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.offline.conftest import HEADER, PRICE
from tests.support import provider as act
from tests.support.processes import ROOT
from tests.support.sdks import Sdks

FORMAT_1 = "ac68daf"
# An editable install would supply every module that the old release lacks.
WITHOUT_THIS_CHECKOUT = """
import sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "__editable__" not in repr(finder)]
"""
SCRIPT = Path(__file__).with_name("format_1.py")


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The environment in which a process runs the old release."""
    folder = tmp_path_factory.mktemp("format-1")
    archive = subprocess.run(["git", "archive", FORMAT_1], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout does not have the commit {FORMAT_1}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    (folder / "sitecustomize.py").write_text(WITHOUT_THIS_CHECKOUT)
    return {"PYTHONPATH": str(folder)}


def succeed(spawn, *arguments, **env):
    result = spawn.run(*arguments, **env)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def script(spawn, *arguments, **env):
    process = spawn.start(sys.executable, SCRIPT, *arguments, ALLOWED_HOSTS="testserver", **env)
    assert process.wait() == 0, process.log.read_text()
    return process.log.read_text()


def as_far_as(old, new):
    """`new` without the fields that `old` does not have."""
    if type(old) is dict and type(new) is dict:
        return {name: as_far_as(old[name], new[name]) for name in old}
    if type(old) is list and type(new) is list and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def test_a_ledger_gives_the_same_reports_after_the_upgrade(old, spawn, database, sandbox, tmp_path):
    spawn.env |= {
        "DATABASE_URL": spawn.empty_database(),
        "COSTLEDGER_DATA_DIR": str(tmp_path / "data"),
    }
    applied = succeed(spawn, "migrate", **old)
    assert "0003_legacy_snapshot" in applied and "0004_units" not in applied
    succeed(spawn, "guild", "create", "tea", "--name", "Tea Room", **old)
    for protocol in ("jev", "openai"):
        succeed(
            spawn,
            "provider",
            "add",
            protocol,
            "--protocol",
            protocol,
            "--base-url",
            sandbox.base_url(protocol),
            **old,
        )
    succeed(spawn, "credential", "set", "tea", "openai", stdin="secret", **old)
    key = succeed(spawn, "key", "create", "tea", "me", "--role", "admin", **old).strip()
    script(spawn, "build", key, **old)
    server = spawn.serve(**old)
    audio = {
        "prompt_tokens": 10,
        "completion_tokens": 1,
        "prompt_tokens_details": {"audio_tokens": 5},
    }
    sandbox.script(act.with_usage(audio))
    assert Sdks(server.url, key).post().is_success
    spawn.kill(server)
    before = json.loads(script(spawn, "read", key, **old))

    assert "Applying attempts.0005" in succeed(spawn, "migrate")
    after = json.loads(script(spawn, "read", key))
    for name, report in before.items():
        assert as_far_as(report, after[name]) == report, name
    assert [each for each in after["attempts"] if bool(each["gaps"]) == each["covered"]] == []
    assert len(after["attempts"]) == 1214 and after["filtered"]
    assert succeed(spawn, "verify").startswith("ok")

    server = spawn.serve()
    api = httpx.Client(
        base_url=f"{server.url}/api/g/tea", headers={"Authorization": f"Bearer {key}"}
    )
    public_key = succeed(spawn, "receipt", "key").strip()
    receipts = after["/receipts"]["items"]
    assert len(receipts) >= 2
    for receipt in receipts:
        (tmp_path / "receipt.json").write_text(json.dumps(receipt))
        (tmp_path / "leaves.json").write_bytes(
            api.get(f"/receipts/{receipt['day']}/leaves").content
        )
        succeed(
            spawn,
            "receipt",
            "verify",
            "receipt.json",
            "--public-key",
            public_key,
            "--rows",
            "leaves.json",
        )

    held = [each for each in after["attempts"] if each["holdMicros"] != "0"]
    usage = {"inputTokens": 100, "outputTokens": 10}
    endings = [
        {"id": each["id"], "outcome": "success", "usage": usage}
        for each in held
        if each["outcome"] == "dispatching"
    ]
    ended = api.post("/attempts/finalize", json={"items": endings}).json()["items"]
    assert [(each["costMicros"], each["holdMicros"]) for each in ended] == [("560", "0")] * 2
    assert [api.post(f"/attempts/{each['id']}/release").json()["holdMicros"] for each in held] == [
        "0"
    ] * 4
    assert Sdks(server.url, key).post().is_success
    assert succeed(spawn, "verify").startswith("ok")


def test_an_offline_run_goes_on_after_the_upgrade(old, spawn, database, tmp_path):
    rows = "".join(f"{n},Comment {n},{n % 2},0,0,0,0,0\n" for n in range(4))
    (tmp_path / "text.csv").write_text(HEADER + rows)
    (run := tmp_path / "benchmark/runs/default").mkdir(parents=True)
    (run / "pricing.json").write_text(json.dumps(PRICE | {"tier": {"above": 5, "perMillion": "1"}}))
    succeed(spawn, "benchmark", "prepare", "--text", "text.csv", "--text-cases", 4, **old)
    spawn.run("benchmark", "run", "--sandbox", "--max-attempts", 2, **old)
    succeed(spawn, "benchmark", "summarize", **old)
    before = json.loads((run / "costs.json").read_text())
    succeed(spawn, "benchmark", "summarize")
    assert json.loads((run / "costs.json").read_text()) == before
    assert (before["total"]["attempts"], before["total"]["covered"]) == (2, 2)
    assert succeed(spawn, "benchmark", "run", "--sandbox").startswith("finished: 4 cases")
