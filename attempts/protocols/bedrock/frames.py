"""AWS's binary streams."""

import struct
import zlib
from typing import Any

from attempts.protocols.protocol import Protocol
from attempts.protocols.streams import Stream

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_PRELUDE_BYTES, _SHORTEST_FRAME_BYTES = 12, 16
_TEXT = 7


def frame(headers: dict[str, str], payload: bytes) -> bytes:
    """botocore only reads them."""
    head = b"".join(
        struct.pack(
            f"!B{len(name)}sBH{len(value)}s",
            len(name),
            name.encode(),
            _TEXT,
            len(value),
            value.encode(),
        )
        for name, value in headers.items()
    )
    lengths = struct.pack("!II", _SHORTEST_FRAME_BYTES + len(head) + len(payload), len(head))
    start = lengths + struct.pack("!I", zlib.crc32(lengths)) + head + payload
    return start + struct.pack("!I", zlib.crc32(start))


class FrameStream(Stream):
    """Gives its reader each payload as a member named after its event, as boto3 does."""

    def feed(self, chunk: bytes) -> bytes:
        waiting = self._partial
        waiting += chunk
        passed, start = [], 0
        while len(waiting) - start >= _PRELUDE_BYTES and not self.reader.ended:
            end = start + max(int.from_bytes(waiting[start : start + 4]), _SHORTEST_FRAME_BYTES)
            if end > len(waiting):
                break
            passed.append(self._take(bytes(waiting[start:end])))
            start = end
        del waiting[:start]
        return b"".join(passed)

    def close(self) -> bytes:
        """Half a frame is of no use to the client, and would hide the error that follows."""
        return b""

    def _take(self, raw: bytes) -> bytes:
        message = _parsed(raw)
        if message is None or message.headers.get(":message-type") != "event":
            self.reader.failed = True
        elif (kind := str(message.headers.get(":event-type"))).isalnum():
            self.reader.read_event(b'{"%b":%b}' % (kind.encode(), message.payload))
        return self._unless_last(raw)

    def error_event(self, protocol: Protocol, code: str, message: str) -> bytes:
        headers = {
            ":message-type": "exception",
            ":exception-type": "modelStreamErrorException",
            ":content-type": "application/json",
        }
        return frame(headers, protocol.error_body(500, code, message))


def _parsed(raw: bytes) -> Any:
    from botocore.eventstream import EventStreamBuffer, ParserError  # Keeps an idle server small.

    frames = EventStreamBuffer()
    frames.add_data(raw)
    try:
        return next(frames, None)
    except (ParserError, KeyError, ValueError, struct.error):
        return None
