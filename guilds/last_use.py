"""When each key was last used, to within a few minutes. No request waits for this to be written."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue

from django.db import Error as DatabaseError
from django.db import connection

from costledger import clock
from costledger.db import patience
from guilds.models import ApiKey

RESOLUTION_SECONDS = 300
BATCH_KEYS = 500

_quiet_until: dict[str, float] = {}
_waiting: SimpleQueue[str] = SimpleQueue()
_thread = ThreadPoolExecutor(1, "last-use", initializer=patience.adopt, initargs=(patience.LOOKUP,))


def note_use(key_digest: str) -> None:
    """For a key that has been found valid. Nearly always, this is one look in a dictionary."""
    now = time.monotonic()
    if now >= _quiet_until.get(key_digest, 0):
        _quiet_until[key_digest] = now + RESOLUTION_SECONDS
        _waiting.put(key_digest)
        _thread.submit(_write)


def _write() -> None:
    if digests := [_waiting.get() for _ in range(min(_waiting.qsize(), BATCH_KEYS))]:
        with suppress(DatabaseError):  # The time is only advice, and the next use brings another.
            ApiKey.across_guilds.filter(digest__in=digests).update(last_used_at=clock.now())
        connection.close()
