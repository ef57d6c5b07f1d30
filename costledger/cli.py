import sys
from importlib.metadata import version

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):
        print(version("costledger"))
        return
    try:
        settings.INSTALLED_APPS  # noqa: B018 (Django would hide a bad setting behind "Unknown command")
        execute_from_command_line()
    except ImproperlyConfigured as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
