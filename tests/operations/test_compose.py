"""The services of docker-compose.yml, run as plain processes."""

import json
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from tests.evaluations.conftest import evaluation
from tests.support.cast import wait_for
from tests.support.processes import ROOT, free_port, wait_until_up

KEYS = ("SECRET_KEY", "COSTLEDGER_ENCRYPTION_KEY", "COSTLEDGER_SIGNING_KEY")
SECRETS = {name: secrets.token_hex(32) for name in (*KEYS, "DATABASE_PASSWORD", "REDIS_PASSWORD")}


def compose_config(**env):
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if (
        not shutil.which(command[0])
        or subprocess.run([*command, "version"], capture_output=True).returncode
    ):
        pytest.skip("Docker Compose is not installed")
    arguments = [*command, "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(
        arguments, cwd=ROOT, env={**os.environ, **env}, capture_output=True, text=True
    )


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_the_file_is_valid_and_has_no_default_secret(kind):
    services = json.loads(compose_config(**SECRETS, DATABASE=kind).stdout)["services"]
    assert services["database"]["image"].startswith(kind)
    assert services["web"]["environment"]["DATABASE_URL"].startswith(kind)
    for name in SECRETS:
        assert name in compose_config(**SECRETS | {name: ""}, DATABASE=kind).stderr


def test_its_commands_serve_an_evaluation(redis_url, spawn, database, sandbox, tmp_path):
    services, port = (
        yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"],
        str(free_port()),
    )
    spawn.env |= {name: SECRETS[name] for name in KEYS} | {"DATABASE_URL": spawn.empty_database()}
    spawn.env["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def start(name, words):
        """Each with a data folder of its own, as on a machine of its own."""
        local = [word.replace("0.0.0.0", "127.0.0.1").replace("8000", port) for word in words]
        return spawn.start(*local, COSTLEDGER_DATA_DIR=str(tmp_path / name))

    assert start("migrate", services["migrate"]["command"]).wait() == 0
    for name in ("web", "worker", "beat"):
        start(name, services[name]["command"])
    spawn.run("guild", "create", "tea", "--name", "Tea Room")
    spawn.run("provider", "add", "jev", "--protocol", "jev", "--base-url", sandbox.url)
    spawn.run("credential", "set", "tea", "jev", stdin="secret")
    headers = {"Authorization": f"Bearer {spawn.run('key', 'create', 'tea', 'bot').stdout.strip()}"}
    url, body = f"{wait_until_up(f'http://127.0.0.1:{port}')}/api/g/tea/evaluations", evaluation()
    httpx.post(url, json=body, headers=headers).raise_for_status()
    wait_for(lambda: httpx.get(f"{url}/{body['id']}", headers=headers).json()["status"] == "done")
    assert start("check", services["web"]["healthcheck"]["test"][1:]).wait() == 0
    assert (
        start(
            "check", ["sh", "-c", services["worker"]["healthcheck"]["test"][1].replace("$$", "$")]
        ).wait()
        == 0
    )
