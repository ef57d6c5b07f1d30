"""The base of costledger's commands. Bad input prints `error: …` and exits 2."""

import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from django.db import DatabaseError

from costledger.cli.terminal import exit_with_error
from costledger.errors import Refusal
from costledger.runtime import startup


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        exit_with_error(refusal.detail)
    except DatabaseError as error:
        exit_with_error(f"The database failed: {str(error).strip()}")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        sys.stdout = None
    except OSError as error:
        exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else error)


class _Parser(CommandParser):
    def error(self, message: str) -> Any:
        if self.called_from_command_line:
            exit_with_error(f"{message}\n{self.format_usage().strip()}")
        super().error(message)


class Command(BaseCommand):
    """Override `run`, or give each action a method with `add_action`."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }
    needs_database = True  # An action can override it with `set_defaults`.
    _actions: Any = None

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self._actions = None
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        parser.__class__ = _Parser
        return parser

    def add_action(self, parser: ArgumentParser, method: Callable[..., None]) -> ArgumentParser:
        """Add a subcommand, named and described by the method that carries it out."""
        if self._actions is None:
            self._actions = parser.add_subparsers(required=True, dest="action")
        action = self._actions.add_parser(method.__name__.rstrip("_"), help=method.__doc__)
        action.__class__ = _Parser
        action.set_defaults(method=method)
        return action

    def run_from_argv(self, argv: list[str]) -> None:
        with reporting_errors():
            super().run_from_argv(argv)

    def creates_database(self, options: dict[str, Any]) -> bool:
        """Whether this call can be the first step of a new deployment. One that reads cannot."""
        return False

    def handle(self, *args: Any, **options: Any) -> None:
        if self.creates_database(options):
            startup.prepare(setting_up=True)
        elif options.get("needs_database", self.needs_database):
            startup.open_existing()
        (options.get("method") or self.run)(**options)

    def run(self, *args: Any, **options: Any) -> None:
        raise NotImplementedError

    def server_url(self) -> str:
        if not settings.PUBLIC_URL:
            self.note("This assumes port 8000. Set COSTLEDGER_URL if the server is elsewhere.")
        return settings.PUBLIC_URL or "http://127.0.0.1:8000"

    def note(self, text: str) -> None:
        self.stderr.write(text, style_func=str)
