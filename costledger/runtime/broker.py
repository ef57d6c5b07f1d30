"""A folder as Celery's broker, for a server with no Redis."""

from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual


class Channel(filesystem.Channel):
    """Skips a message that is still being written, which would crash kombu's own channel."""

    # Keep the routing table in memory. kombu would write it to the working directory.
    supports_fanout = False
    get_table = virtual.Channel.get_table  # type: ignore[assignment]

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        try:
            return super()._get(queue)
        except ValueError:  # Half-written. The scheduler will send another.
            raise Empty from None


class Transport(filesystem.Transport):
    Channel = Channel
