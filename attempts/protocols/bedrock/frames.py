"""AWS's binary streams."""

import struct
import zlib
from functools import lru_cache

from attempts.protocols.protocol import Protocol
from attempts.protocols.streams import Stream

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_PRELUDE_BYTES, _SHORTEST_FRAME_BYTES = 12, 16
_MAX_HEADER_BYTES = 2**17
_TEXT = 7
_TEXT_EVENT = b"contentBlockDelta"  # It says nothing of the bill.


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
        payload_start = _PRELUDE_BYTES + int.from_bytes(raw[4:8])
        is_intact = zlib.crc32(raw[:-4]) == int.from_bytes(raw[-4:])
        headers = raw[_PRELUDE_BYTES : payload_start if is_intact else 0]
        if (kind := _event_type(headers) if len(headers) < _MAX_HEADER_BYTES else None) is None:
            self.reader.failed = True
        elif kind != _TEXT_EVENT:
            self.reader.read_event(b'{"%b":%b}' % (kind, raw[payload_start:-4]))
        return self._unless_last(raw)

    def error_event(self, protocol: Protocol, code: str, message: str) -> bytes:
        headers = {
            ":message-type": "exception",
            ":exception-type": "modelStreamErrorException",
            ":content-type": "application/json",
        }
        return frame(headers, protocol.error_body(500, code, message))


@lru_cache(maxsize=64)
def _event_type(raw_headers: bytes) -> bytes | None:
    """None unless it is an event. A stream repeats a few headers, and reading them is slow."""
    from botocore.eventstream import EventStreamHeaderParser, ParserError  # Keeps a server small.

    try:
        headers = EventStreamHeaderParser().parse(raw_headers)
    except (ParserError, KeyError, ValueError, struct.error):
        return None
    return (
        str(headers.get(":event-type")).encode()
        if headers.get(":message-type") == "event"
        else None
    )
