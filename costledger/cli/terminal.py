import sys
from collections.abc import Sequence
from getpass import getpass
from typing import NoReturn

MAX_SECRET_CHARACTERS = 8192


def exit_with_error(message: object) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


def read_secret(prompt: str | None) -> str:
    """What is piped in, or else typed unseen. With no prompt, a terminal is not asked."""
    if sys.stdin is None:
        return ""
    try:
        if sys.stdin.isatty():
            return getpass(prompt).strip() if prompt else ""
        return sys.stdin.read(MAX_SECRET_CHARACTERS).strip()
    except EOFError:
        return ""
    except UnicodeDecodeError:
        exit_with_error("Standard input is not text.")


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Text columns first, and to the left. The figures after them stand to the right."""
    from tabulate import tabulate  # Keeps an idle server small.

    return tabulate(
        rows,
        headings,
        tablefmt="plain",
        colalign=["left" if index < text_columns else "right" for index in range(len(headings))],
        disable_numparse=True,  # Or a model named 1e3 would be shown as 1000.
        preserve_whitespace=True,
    )
