"""Shares a worker's capacity among guilds, so that no guild can take all of it."""

from collections import Counter
from collections.abc import Iterable

from attempts.evaluations.models import Evaluation

MAX_EVALUATIONS = 2048
MAX_PAYLOAD_BYTES = 256 * 2**20


class Slots:
    """A guild may start another evaluation only while it holds less than is still free.

    So one guild gets half at most, and n busy guilds settle at 1/(n+1) each, which always leaves
    room for a newcomer. The rule applies to the number of evaluations and to their size.
    """

    def __init__(self, running: Iterable[Evaluation]) -> None:
        self._counts: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()
        self._free_count, self._free_bytes = MAX_EVALUATIONS, MAX_PAYLOAD_BYTES
        for row in running:
            self.occupy(row.guild_id, row.payload_bytes)

    def occupy(self, guild_id: str, payload_bytes: int) -> None:
        self._counts[guild_id] += 1
        self._bytes[guild_id] += payload_bytes
        self._free_count -= 1
        self._free_bytes -= payload_bytes

    def has_room_for(self, guild_id: str) -> bool:
        return (
            self._counts[guild_id] < self._free_count and self._bytes[guild_id] < self._free_bytes
        )

    def guilds_without_room(self) -> list[str]:
        return [guild_id for guild_id in self._counts if not self.has_room_for(guild_id)]
