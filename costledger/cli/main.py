import io
import sys
from importlib.metadata import version

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class

from costledger.cli.terminal import exit_with_error, table


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A model's name may not fit the locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    words = sys.argv[1:]
    if words in (["--version"], ["version"]):
        print(version("costledger"))
        return
    try:
        django.setup()  # Django alone would hide a bad setting behind "Unknown command".
        if words in ([], ["help"], ["--help"], ["-h"]):
            print(_usage())
        elif words[0] in ("help", *get_commands()):
            execute_from_command_line()
        else:
            exit_with_error(f"There is no command {words[0]!r}. See `costledger --help`.")
    except ImproperlyConfigured as error:
        exit_with_error(error)


def _usage() -> str:
    ours = sorted(pair for pair in get_commands().items() if pair[1] in settings.MIGRATION_MODULES)
    rows = [[f"  {name}", load_command_class(app, name).help] for name, app in ours]
    listing = table(["", ""], rows, text_columns=2)
    return f"usage: costledger COMMAND [--help]\n{listing}\n\nDjango's own commands work too."
