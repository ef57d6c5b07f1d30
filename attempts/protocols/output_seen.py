"""How much text a stream has carried, for when its usage never comes."""

import re

# Most streams end with their usage before this much has passed, and so are never searched.
UNREAD_BYTES = 32 * 2**10

_TEXT = re.compile(
    rb'"(?:content|text|delta|thinking|partial_json|arguments|input|reasoning|reasoning_content|bytes)"'
    rb': ?"([^"\\]*+(?:\\.[^"\\]*+)*+)'
)


class OutputSeen:
    def __init__(self) -> None:
        self._unread, self._bytes = bytearray(), 0

    def add(self, whole_events: bytes) -> None:
        self._unread += whole_events
        if len(self._unread) > UNREAD_BYTES:
            self.max_tokens()

    def max_tokens(self) -> int:
        """A token is at least one byte."""
        self._bytes += sum(map(len, _TEXT.findall(self._unread)))
        self._unread.clear()
        return self._bytes
