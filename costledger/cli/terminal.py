import sys
from collections.abc import Sequence
from typing import NoReturn


def exit_with_error(message: object) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)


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
