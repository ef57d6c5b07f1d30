import os
import tempfile
from pathlib import Path
from typing import Any

import msgspec


def write_durably(path: Path, content: bytes) -> None:
    """Replace a private file so that a crash leaves the old content or the new, never a part."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)


def write_json(path: Path, value: Any) -> None:
    write_durably(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")
