"""Results that the database has not taken yet, kept in the data folder, one in each file.

Every web process and worker replays the folder. A result that is committed twice counts once.
"""

import logging
import threading
import time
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

_submitted: set[Path] = set()


def keep(step: Finalize) -> None:
    try:
        path = keyring.data_folder(FOLDER) / f"{step.caller.guild_id}.{step.id}.json"
        write_durably(path, msgspec.json.encode(step))
    except OSError as error:
        _log_unsaved(step, f"The journal could not be written: {error.strerror}.")


def waiting() -> list[Path]:
    return list((settings.DATA_DIR / FOLDER).glob("[!.]*.json"))


def replay() -> None:
    """Hand each new file to the writer, which tries it until it is committed."""
    paths = set(waiting())
    _submitted.intersection_update(paths)
    for path in paths - _submitted:
        _submitted.add(path)
        try:
            step = msgspec.json.decode(path.read_bytes(), type=Finalize)
        except FileNotFoundError:
            continue  # Another process has committed it.
        except (OSError, msgspec.DecodeError) as error:
            logger.error("The journal's file %s cannot be read: %s", path.name, error)
            continue
        job = Job((step,), insists=True)
        job.wake = partial(_forget, job, step, path)
        writer.submit(job)


@cache
def start_replaying() -> None:
    def keep_replaying() -> None:
        while True:
            try:
                replay()
            except OSError as error:
                logger.error("The journal cannot be listed: %s", error)
            time.sleep(REPLAY_SECONDS)

    threading.Thread(target=keep_replaying, name="journal-replayer", daemon=True).start()


def _forget(job: Job, step: Finalize, path: Path) -> None:
    if job.results is None:
        return  # A fault of ours, which is logged. The file waits for the next start.
    if isinstance(refusal := job.results[0], Refusal):
        _log_unsaved(step, refusal.detail)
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
