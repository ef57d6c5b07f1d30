"""Reads a stream as it passes, and holds back its end until the attempt is recorded."""

import re
from collections.abc import Mapping
from types import MappingProxyType

from attempts.protocols.base import Endpoint, ReplyReader, Request
from attempts.protocols.protocol import Protocol
from attempts.values.completion import Completion
from attempts.values.gaps import Gap

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_DATA_LINE = re.compile(rb"(?:^(?:\xef\xbb\xbf)?|[\r\n])data: ?([^\r\n]*)")
_STREAM_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?::|data:|event:|id:|retry:)")


def looks_like_events(start: bytes) -> bool:
    return _STREAM_START.match(start) is not None


class Stream:
    """As it is, for bytes that say nothing of their bill. Subclasses know a framing."""

    def __init__(self, reader: ReplyReader) -> None:
        self.reader = reader
        self.held = bytearray()
        self._partial = bytearray()

    @property
    def buffered_bytes(self) -> int:
        return len(self._partial) + len(self.held)

    def feed(self, chunk: bytes) -> bytes:
        """Return what may go to the client now."""
        return chunk

    def close(self) -> bytes:
        """The provider has closed its reply properly."""
        self.reader.ended = True
        return b""

    def error_event(self, protocol: Protocol, code: str, message: str) -> bytes | None:
        """None if only a cut connection can tell the client."""
        return None

    def _unless_last(self, event: bytes) -> bytes:
        reader = self.reader
        if reader.ended or reader.failed or reader.is_ending:
            self.held += event
            return b""
        return event

    def completion(self, interruption: str = "") -> Completion:
        reader = self.reader
        if reader.failed:
            return _failed(reader, "stream_error", Gap.CUT_SHORT)
        if reader.is_whole(was_interrupted=bool(interruption)):
            return reader.completion("success")
        return reader.completion("uncertain", interruption or "stream_incomplete")


class EventStream(Stream):
    """Server-sent events."""

    def __init__(self, reader: ReplyReader) -> None:
        super().__init__(reader)
        # All so far, until an event shows that this is no whole reply under a stream's name.
        self._unframed: bytearray | None = bytearray()

    @property
    def buffered_bytes(self) -> int:
        return max(super().buffered_bytes, len(self._unframed or b""))

    def error_event(self, protocol: Protocol, code: str, message: str) -> bytes:
        return self.reader.error_event(protocol, code, message)

    def feed(self, chunk: bytes) -> bytes:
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
        """There may be no blank line at the end."""
        rest, self._partial = bytes(self._partial), bytearray()
        return self._take(rest)

    def _take(self, event: bytes) -> bytes:
        reader = self.reader
        if not reader.ended and (data := b"\n".join(_DATA_LINE.findall(event))):
            self._unframed = None
            if not reader.read_event(data):
                return b""
        elif not reader.ended and event.lstrip().startswith(b"{") and self._unframed is None:
            reader.read_event(event)  # Google reports a failure midway with no framing.
        return self._unless_last(event)

    def completion(self, interruption: str = "") -> Completion:
        if self._unframed and self._unframed.lstrip().startswith(b"{") and not interruption:
            return answered(self.reader, bytes(self._unframed))
        return super().completion(interruption)


def reader_for(endpoint: Endpoint, request: Request, headers: Mapping[str, str]) -> ReplyReader:
    reader = endpoint.reader(request)
    reader.headers = headers
    return reader


def read_reply(
    endpoint: Endpoint,
    request: Request,
    body: bytes,
    headers: Mapping[str, str] = MappingProxyType({}),
    http_error: str = "",
) -> Completion:
    """A reply that has arrived whole. Its usage counts, whatever is wrong with the rest."""
    reader = reader_for(endpoint, request, headers)
    if http_error:
        reader.read_whole(body)
        return reader.rejection(http_error)
    framing = endpoint.framing(request, headers) or (looks_like_events(body) and EventStream)
    if not framing:
        return answered(reader, body)
    stream = framing(reader)
    stream.feed(body)
    stream.close()
    return stream.completion()


def answered(reader: ReplyReader, body: bytes) -> Completion:
    error = reader.read_whole(body)
    return _failed(reader, error, Gap.UNREADABLE) if error else reader.completion("success")


def _failed(reader: ReplyReader, error: str, if_unknown: Gap) -> Completion:
    """The provider took the call on, so with no usage its cost is unknown, and not nothing."""
    ended = reader.completion("failure", error)
    has_input = ended.usage.input_tokens is not None
    return ended if has_input else reader.completion("failure", error, if_unknown)
