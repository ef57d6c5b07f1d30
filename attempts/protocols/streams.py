"""Reads a stream's events as they pass, and holds back the last until the attempt is recorded."""

import re
from typing import Any

import msgspec

from attempts.protocols import replies
from attempts.protocols.endpoints import CHAT, MESSAGES, RESPONSES, Endpoint, error_body
from attempts.protocols.replies import Fields, fields_of, value_of
from attempts.protocols.usage import Metered
from attempts.values.completion import Completion
from costledger.wire import leniently

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_DATA_LINE = re.compile(rb"(?:^|[\r\n])data: ?([^\r\n]*)")


class StreamReader:
    def __init__(self, endpoint: Endpoint, hide_usage: bool) -> None:
        self.endpoint = endpoint
        self.hide_usage = hide_usage
        self.ended = False  # The provider's last event has arrived.
        self.failed = False
        self.held = bytearray()
        self._partial = bytearray()
        self._served_model = ""

    @property
    def buffered_bytes(self) -> int:
        return len(self._partial) + len(self.held)

    def feed(self, chunk: bytes) -> bytes:
        """Return the whole events that may go to the client now."""
        search_from = max(len(self._partial) - 3, 0)
        self._partial += chunk
        passed, start = [], 0
        for end in [match.end() for match in _EVENT_END.finditer(self._partial, search_from)]:
            event, start = bytes(self._partial[start:end]), end
            data = b"\n".join(_DATA_LINE.findall(event))
            if data and not self.ended and not self._read(data):
                continue
            if self.ended or self.failed:
                self.held += event
            else:
                passed.append(event)
        del self._partial[:start]
        return b"".join(passed)

    def close(self) -> bytes:
        """The provider has closed its reply properly, perhaps with no blank line at the end."""
        return self.feed(b"\n\n") if self._partial.strip() else b""

    def completion(self, interruption: str) -> Completion:
        usage, beyond = self._metered()
        if self.failed:
            return Completion("failure", "stream_error", usage, self._served_model, beyond)
        if self._succeeded(interruption):
            return Completion("success", "", usage, self._served_model, beyond)
        error = interruption or "stream_incomplete"
        return Completion("uncertain", error, usage, self._served_model, beyond)

    def _read(self, data: bytes) -> bool:
        """Take note of one event, and say whether the client should get it."""
        raise NotImplementedError

    def _metered(self) -> Metered:
        raise NotImplementedError

    def _succeeded(self, interruption: str) -> bool:
        return self.ended


class _Choice(msgspec.Struct):
    finish_reason: Any = None


class _ChatChunk(msgspec.Struct):
    """Only what matters: the text of each chunk is skipped, not decoded."""

    choices: list[_Choice] | None = None
    usage: Any = None
    error: Any = None
    x_groq: Any = None


_chat_chunks = msgspec.json.Decoder(_ChatChunk, float_hook=float)


class _ChatReader(StreamReader):
    _finished = False
    _usage: Any = None
    _usage_is_final = False
    _fields: Fields = {}

    def _read(self, data: bytes) -> bool:
        if data.strip() == b"[DONE]":
            self.ended = True
            return True
        try:
            chunk = leniently(_chat_chunks.decode, data)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            return True
        groq = chunk.x_groq if type(chunk.x_groq) is dict else {}
        for choice in chunk.choices or ():
            if choice.finish_reason:
                self._finished = True
                self.failed |= choice.finish_reason in _FAILED_FINISH_REASONS
        self.failed |= bool(chunk.error or groq.get("error"))
        usage = chunk.usage or groq.get("usage")
        if usage or not self._served_model:
            self._fields = fields_of(data)
            self._served_model = replies.served_model(self._fields) or self._served_model
        if usage:  # The last one stands. Some servers send a running total with every chunk.
            self._usage, self._usage_is_final = usage, self._finished or not chunk.choices
        return not (self.hide_usage and usage and not chunk.choices and not chunk.error)

    def _metered(self) -> Metered:
        usage, beyond = CHAT.read_usage(self._usage)
        cut_short = self._usage is not None and not self._usage_is_final
        return Metered(usage, beyond or cut_short or replies.has_special_tier(self._fields))

    def _succeeded(self, interruption: str) -> bool:
        """[DONE] alone proves nothing: some servers send it after giving up."""
        return self._finished and (self.ended or (self._usage_is_final and not interruption))


_FAILED_FINISH_REASONS = ("error", "aborted", "insufficient_system_resource")


class _ResponsesReader(StreamReader):
    _response: Fields = {}

    def _read(self, data: bytes) -> bool:
        fields = fields_of(data)
        kind = value_of(fields.get("type"))
        self.failed |= kind in ("error", "response.failed")
        self.ended = kind in ("response.completed", "response.incomplete", "response.failed")
        if "response" in fields:
            self._response = fields_of(fields["response"])
            self._served_model = replies.served_model(self._response) or self._served_model
        return True

    def _metered(self) -> Metered:
        return replies.meter(RESPONSES, self._response) if self.ended else Metered()


class _MessagesReader(StreamReader):
    _usage: dict[str, Any] = {}

    def _read(self, data: bytes) -> bool:
        fields = fields_of(data)
        kind = value_of(fields.get("type"))
        if kind == "message_start":
            fields = fields_of(fields.get("message"))
            self._served_model = replies.served_model(fields)
        if type(counts := value_of(fields.get("usage"))) is dict:
            if kind == "message_start":
                counts["output_tokens"] = None  # Not final until a `message_delta`.
            self._usage = self._usage | {k: v for k, v in counts.items() if v is not None}
        self.failed |= kind == "error"
        self.ended = kind in ("message_stop", "error")
        return True

    def _metered(self) -> Metered:
        return MESSAGES.read_usage(self._usage)


READERS: dict[Endpoint, type[StreamReader]] = {
    CHAT: _ChatReader,
    RESPONSES: _ResponsesReader,
    MESSAGES: _MessagesReader,
}


def error_event(endpoint: Endpoint, code: str, message: str) -> bytes:
    """An event on which the protocol's SDK raises."""
    body = error_body(endpoint.protocol, 500, code, message)
    if endpoint is RESPONSES:  # Its own fields, and the `error` object that makes the SDK raise.
        own = {"type": "error", "code": code, "message": message, "param": None}
        body = msgspec.json.encode(own | msgspec.json.decode(body))
    return (b"" if endpoint is CHAT else b"event: error\n") + b"data: " + body + b"\n\n"
