import os
import secrets
import shlex
import sys
from argparse import ArgumentParser
from typing import Any

from attempts.protocols import PROTOCOLS
from attempts.sandbox.server import Sandbox
from costledger import keyring
from costledger.cli import commands
from costledger.runtime import server, startup
from guilds import people, providers
from reports.demo import clouds, sample
from reports.pages.snippets import curl_line

HOST = "127.0.0.1"
_MARK = "COSTLEDGER_IS_DEMO"


class Command(commands.Command):
    help = (
        "Serve on a data folder of its own, with a sandbox provider and 90 days of sample traffic."
    )
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)

    def run(self, port: int, **_: Any) -> None:
        if _MARK not in os.environ:
            _restart_apart(port)
        server.check_port(HOST, port)
        startup.prepare(serving=True)
        url, password = server.local_url(HOST, port), secrets.token_urlsafe(9)
        operator = people.ensure_user("demo", sample.ACTOR, operator=True)
        operator.set_password(password)
        operator.save()
        with Sandbox() as sandbox:
            key = sample.prepare(sandbox)
            clouds.prepare(sandbox)
            curl = curl_line(url, key, providers.get_provider("sandbox-jev"), "jev-latest")
            greeting = (
                f"The demo is at {url}/g/{sample.GUILD_ID}/\n"
                f"and one with a self-hosted model at {url}/g/{sample.SELF_HOSTING_ID}/self-hosting\n"
                f"Sign in as demo, with the password {password}\n\n"
                f"Send a call, then reload the page:\n{curl}\n\n"
                f"Or use an official SDK, as in docs/sdks.md:\n{_sdk_exports(url, key)}"
            )
            server.serve(HOST, port, 1, on_ready=lambda: print(greeting, flush=True))


def _sdk_exports(url: str, key: str) -> str:
    lines = (
        f"export {name}={shlex.quote(value)}"
        for protocol in PROTOCOLS.values()
        for name, value in protocol.sdk_settings(url, key, protocol.name).items()
    )
    return "\n".join(lines)


def _restart_apart(port: int) -> None:
    """Settings are read by now, so start again with ones that cannot touch real data."""
    unset = ("DATABASE_URL", "REDIS_URL", "ALLOWED_HOSTS", "COSTLEDGER_URL")
    blanks = dict.fromkeys([*unset, *keyring.SETTING_NAMES.values()], "")
    apart = blanks | {"COSTLEDGER_DATA_DIR": str(keyring.data_folder("demo")), _MARK: "1"}
    arguments = [sys.executable, "-P", "-m", "costledger", "demo", "--port", str(port)]
    os.execve(sys.executable, arguments, {**os.environ, **apart})
