"""Results that the database has not taken yet, kept in the data folder, one in each file.

Every web process and worker replays the folder. A result that is committed twice counts once.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import msgspec
from django.conf import settings

from attempts.ledger.backlog import Job
from attempts.ledger.steps import Finalize
from attempts.ledger.writer import writer
from costledger import keyring
from costledger.errors import Refusal
from costledger.files import write_durably

logger = logging.getLogger(__name__)

FOLDER = "journal"
REPLAY_SECONDS = 1
SYNC_THREADS = 8

# Its own, so that a stalled folder holds up nothing else.
_threads = ThreadPoolExecutor(SYNC_THREADS, "journal")
_unsynced: deque[tuple[Finalize, Callable[[], bool]]] = deque()
_submitted: set[Path] = set()
_unreadable: set[Path] = set()


def keep(step: Finalize, is_committed: Callable[[], bool]) -> Future[None]:
    """If the file cannot be written now, that is tried again until the result is committed."""

    def sync_or_log() -> None:
        try:
            if not is_committed():
                _sync(step)
        except OSError as error:
            _log_unsaved(step, f"The journal could not be written: {error.strerror}.")
            _unsynced.append((step, is_committed))

    return _threads.submit(sync_or_log)


def waiting() -> list[Path]:
    return list((settings.DATA_DIR / FOLDER).glob("[!.]*.json"))


def replay() -> None:
    """Hand each new file to the writer, which tries it until it is committed."""
    paths = set(waiting())
    _submitted.intersection_update(paths)
    _unreadable.intersection_update(paths)
    for path in paths - _submitted:
        try:
            step = msgspec.json.decode(path.read_bytes(), type=Finalize)
        except FileNotFoundError:
            continue  # Another process has committed it.
        except (OSError, msgspec.DecodeError) as error:
            # Tried again, because it may pass, as a lack of open files does.
            if path not in _unreadable:
                logger.error("The journal's file %s cannot be read: %s", path.name, error)
            _unreadable.add(path)
            continue
        _submitted.add(path)
        job = Job((step,), insists=True)
        job.wake = partial(_forget, job, step, path)
        writer.submit(job)


@cache
def start_replaying() -> None:
    def keep_replaying() -> None:
        while True:
            with suppress(OSError):  # Each of these results has been logged.
                _sync_the_unsynced()
            try:
                replay()
            except OSError as error:
                logger.error("The journal cannot be listed: %s", error)
            time.sleep(REPLAY_SECONDS)

    threading.Thread(target=keep_replaying, name="journal-replayer", daemon=True).start()


def _sync(step: Finalize) -> None:
    path = keyring.data_folder(FOLDER) / f"{step.caller.guild_id}.{step.id}.json"
    write_durably(path, msgspec.json.encode(step))


def _sync_the_unsynced() -> None:
    while _unsynced:
        step, is_committed = _unsynced[0]
        if not is_committed():
            _sync(step)
        _unsynced.popleft()


def _forget(job: Job, step: Finalize, path: Path) -> None:
    if job.results is None:
        return  # A fault of ours, which is logged. The file waits for the next start.
    [stored], usage = job.results, step.completion.total_usage
    if isinstance(stored, Refusal):
        _log_unsaved(step, stored.detail)
    elif step.completion.awaits is None and (stored.input_tokens, stored.output_tokens) != (
        usage.input_tokens,
        usage.output_tokens,
    ):
        _log_unsaved(step, "The attempt had been ended with other counts.")
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        logger.warning("The journal's file %s cannot be deleted: %s", path.name, error)


def _log_unsaved(step: Finalize, cause: str) -> None:
    result = {
        "guild": step.caller.guild_id,
        "attempt": str(step.id),
        "result": msgspec.to_builtins(step.completion),
    }
    logger.error("usage_not_saved", extra=result | {"cause": cause})
