"""A run's record: JSON Lines, only ever appended to, and synced before anything depends on it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal
from uuid import UUID

import msgspec
from filelock import FileLock, Timeout

from attempts.evaluations.comparisons import ComparisonResult
from attempts.offline.prices import RunPrice
from attempts.values.completion import Completion
from costledger.errors import Invalid


class _Record(msgspec.Struct, rename="camel", tag_field="record", tag=str.lower):
    pass


class Sent(_Record):
    id: UUID
    case: str
    modality: str
    retry: int
    verification: bool
    at: str
    price: RunPrice | None


class Ended(_Record):
    id: UUID
    completion: Completion


class Finished(_Record):
    case: str
    modality: str
    label: bool | None
    error: str | None
    comparisons: list[ComparisonResult]


class Settled(_Record):
    """The word on a case whose result is missing."""

    case: str
    choice: Literal["skip", "pay-again"]


Record = Sent | Ended | Finished | Settled
_decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)


def read_journal(path: Path) -> Iterator[Record]:
    """A last line with no end was never synced, so nothing was done on the strength of it."""
    if not path.exists():
        return
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.endswith(b"\n"):
                return
            try:
                yield _decoder.decode(line)
            except msgspec.DecodeError as error:
                raise Invalid(f"{path}, line {number}, is damaged: {error}") from None


class JournalFile:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self._file = path, file

    def append(self, record: Record) -> None:
        self._file.write(msgspec.json.encode(record) + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())


@contextmanager
def writing(path: Path) -> Iterator[JournalFile]:
    """One writer at a time. The lock goes with the process, however that ends."""
    try:
        lock: Any = FileLock(path.with_suffix(".lock"), blocking=False).acquire()
    except Timeout:
        raise Invalid(f"Another process is writing to {path}.") from None
    with lock, path.open("a+b") as file:
        file.seek(0)
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)  # Or a new journal could vanish whole.
        os.close(folder)
        yield JournalFile(path, file)
