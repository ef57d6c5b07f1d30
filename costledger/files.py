import os
import tempfile
from pathlib import Path
from typing import Any

import msgspec


def write_durably(path: Path, content: bytes) -> None:
    """Replace a private file so that a crash leaves the old content or the new, never a part."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as draft:
            draft.write(content)
            draft.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    sync(path.parent)


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_json(path: Path, value: Any) -> None:
    write_durably(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")
