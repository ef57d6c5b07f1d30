from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

from costledger.cli import commands
from costledger.errors import Invalid
from costledger.runtime import server, startup


class Command(commands.Command):
    help = "Serve the pages, the API and the gateway; with no REDIS_URL, run the worker too."
    needs_database = False  # `run` prepares it, after checking the port.

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--workers", type=int, default=1, help="web processes")

    def run(self, host: str, port: int, workers: int, **_: Any) -> None:
        if workers < 1:
            raise Invalid("--workers must be at least 1.")
        server.check_port(host, port)
        startup.prepare(serving=True)
        url = settings.PUBLIC_URL or server.local_url(host, port)
        greeting = self.greeting(url)
        server.serve(host, port, workers, on_ready=lambda: self.note(greeting))

    def greeting(self, url: str) -> str:
        welcome = import_string(settings.FIRST_OPERATOR_WELCOME)(url)
        return f"costledger is at {url}, with its data in {settings.DATA_DIR}\n{welcome}".strip()
