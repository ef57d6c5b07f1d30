"""Splits server-sent events as they pass, and holds back the last until the attempt is recorded."""

import re

from attempts.protocols.base import Endpoint, ReplyReader, Request
from attempts.values.completion import Completion
from attempts.values.gaps import Gap

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_DATA_LINE = re.compile(rb"(?:^(?:\xef\xbb\xbf)?|[\r\n])data: ?([^\r\n]*)")
_STREAM_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?::|data:|event:|id:|retry:)")


def looks_like_events(start: bytes) -> bool:
    return _STREAM_START.match(start) is not None


class EventStream:
    def __init__(self, reader: ReplyReader) -> None:
        self.reader = reader
        self.held = bytearray()
        self._partial = bytearray()
        # All so far, until an event shows that this is no whole reply under a stream's name.
        self._unframed: bytearray | None = bytearray()

    @property
    def buffered_bytes(self) -> int:
        return max(len(self._partial) + len(self.held), len(self._unframed or b""))

    def feed(self, chunk: bytes) -> bytes:
        """Return the whole events that may go to the client now."""
        if self._unframed is not None:
            self._unframed += chunk
        search_from = max(len(self._partial) - 3, 0)
        self._partial += chunk
        passed, start = [], 0
        for end in [match.end() for match in _EVENT_END.finditer(self._partial, search_from)]:
            passed.append(self._take(bytes(self._partial[start:end])))
            start = end
        del self._partial[:start]
        return b"".join(passed)

    def close(self) -> bytes:
        """The provider has closed its reply properly, perhaps with no blank line at the end."""
        rest, self._partial = bytes(self._partial), bytearray()
        return self._take(rest)

    def _take(self, event: bytes) -> bytes:
        reader = self.reader
        if not reader.ended and (data := b"\n".join(_DATA_LINE.findall(event))):
            self._unframed = None
            if not reader.read_event(data):
                return b""
        if reader.ended or reader.failed:
            self.held += event
            return b""
        return event

    def completion(self, interruption: str = "") -> Completion:
        reader = self.reader
        if self._unframed and self._unframed.lstrip().startswith(b"{") and not interruption:
            return _answered(reader, bytes(self._unframed))
        if reader.failed:
            return _failed(reader, "stream_error", Gap.CUT_SHORT)
        if reader.is_whole(was_interrupted=bool(interruption)):
            return reader.completion("success")
        return reader.completion("uncertain", interruption or "stream_incomplete")


def read_reply(endpoint: Endpoint, request: Request, status: int, body: bytes) -> Completion:
    """A reply that has arrived whole. Its usage counts, whatever is wrong with the rest."""
    reader = endpoint.reader(request)
    if not 200 <= status < 300:
        reader.read_whole(body)
        return reader.rejection(endpoint.protocol.http_error(status, body))
    if not looks_like_events(body):
        return _answered(reader, body)
    stream = EventStream(reader)
    stream.feed(body)
    stream.close()
    return stream.completion()


def _answered(reader: ReplyReader, body: bytes) -> Completion:
    error = reader.read_whole(body)
    return _failed(reader, error, Gap.UNREADABLE) if error else reader.completion("success")


def _failed(reader: ReplyReader, error: str, if_unknown: Gap) -> Completion:
    """The provider took the call on, so with no usage its cost is unknown, and not nothing."""
    ended = reader.completion("failure", error)
    has_input = ended.usage.input_tokens is not None
    return ended if has_input else reader.completion("failure", error, if_unknown)
