"""generateContent, and its stream."""

import json
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.base import Endpoint, ReplyReader, Request, model_in, positive
from attempts.protocols.decoding import LooseDecoder, dig, value_of
from attempts.protocols.gemini.usage import read_usage, tier_named
from attempts.protocols.meter import Meter
from attempts.protocols.protocol import Protocol
from attempts.protocols.routes import Target
from attempts.protocols.streams import Stream
from attempts.protocols.structure import plain
from attempts.values.completion import Completion
from attempts.values.gaps import Gap
from costledger import wire

_BILLED_BY_PROMPT = re.compile(r"gemini-[12]\.")  # For grounding. Later models bill each query.
_UNPRICED_GROUNDING = {
    "imageSearchQueries": "image_search",
    "retrievalQueries": "retrieval",
    "googleMapsWidgetContextToken": "google_maps",
}
# Tokens and Google's searches are all that these cost.
_METERED_TOOLS = {
    *("functiondeclarations", "codeexecution", "urlcontext", "filesearch", "computeruse"),
    *("googlesearch", "googlesearchretrieval", "mcpservers"),
}
_BETWEEN_ELEMENTS = re.compile(r"[\s,\[]*")


class _Candidate(msgspec.Struct, rename="camel"):
    index: Any = None
    finish_reason: Any = None
    grounding_metadata: Any = None


class _Chunk(msgspec.Struct, rename="camel"):
    """Also a whole reply. Its text is skipped, not decoded."""

    candidates: list[_Candidate] | None = None
    usage_metadata: Any = None
    model_version: Any = None
    prompt_feedback: Any = None
    error: Any = None


_decode = LooseDecoder(_Chunk)


class _Reader(ReplyReader):
    _usage: Any = None
    _usage_is_final = False
    _is_grounded = False

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._finished: set[str] = set()
        self._queries: set[str] = set()
        self._unpriced: set[str] = set()

    def read_whole(self, body: bytes) -> str:
        reply = _decode(body) or _Chunk()
        self._take(reply)
        self._usage_is_final = True
        if self.failed:
            return "provider_error"
        return (
            "" if reply.candidates or reply.usage_metadata or self.is_ending else "invalid_response"
        )

    def read_event(self, data: bytes) -> bool:
        self._take(_decode(data) or _Chunk())
        return True

    def _take(self, chunk: _Chunk) -> None:
        self.failed |= bool(chunk.error)
        if type(chunk.model_version) is str:
            self.served_model = chunk.model_version.removeprefix("models/")
        for candidate in chunk.candidates or ():
            if candidate.finish_reason:
                self._finished.add(str(candidate.index or 0))
            if type(candidate.grounding_metadata) is dict:
                self._take_grounding(candidate.grounding_metadata)
        is_blocked = bool(dig(chunk.prompt_feedback, "blockReason"))
        self.is_ending |= is_blocked or len(self._finished) >= self.request.choices
        if dig(chunk.usage_metadata, "promptTokenCount"):  # Each count is of all so far.
            self._usage, self._usage_is_final = chunk.usage_metadata, self.is_ending

    def _take_grounding(self, grounding: dict[str, Any]) -> None:
        if type(queries := grounding.get("webSearchQueries")) is list:
            self._queries.update(str(query) for query in queries if query)
        self._is_grounded |= bool(grounding.get("groundingChunks"))
        self._unpriced.update(
            tool for name, tool in _UNPRICED_GROUNDING.items() if grounding.get(name)
        )

    def is_whole(self, was_interrupted: bool) -> bool:
        """It has no last event of its own."""
        return self.is_ending and (self._usage_is_final or not was_interrupted)

    def error_event(self, protocol: Protocol, code: str, message: str) -> bytes:
        return b"data: %b\r\n\r\n" % protocol.error_body(500, code, message)

    def meter(self) -> Meter:
        meter = read_usage(self._usage, self.request.service_tier)
        if self._usage and not self._usage_is_final:
            meter.gaps.append(Gap.CUT_SHORT)
        if self._queries:
            is_once = _BILLED_BY_PROMPT.match(self.served_model or self.request.model)
            meter.at_least("webSearches", 1 if is_once else len(self._queries))
        if self._queries or self._is_grounded:
            self._unpriced |= self._asked_tools() - _METERED_TOOLS
        meter.gaps += map(Gap.TOOL.about, sorted(self._unpriced))
        return meter

    def _asked_tools(self) -> set[str]:
        return {plain(name) for tool in self.request.tools() if type(tool) is dict for name in tool}


class ArrayStream(Stream):
    """Without `alt=sse`, a stream is one JSON array that comes in pieces."""

    def feed(self, chunk: bytes) -> bytes:
        """Any closing bracket may be the last, so it waits for what follows."""
        self._partial += chunk
        waiting = bytes(self.held + chunk)
        passed = waiting.rstrip(b"] \t\r\n")
        self.held = bytearray(waiting[len(passed) :])
        return passed

    def close(self) -> bytes:
        return b""

    def completion(self, interruption: str = "") -> Completion:
        text, decoder, end = self._partial.decode(errors="replace"), json.JSONDecoder(), 0
        try:
            while between := _BETWEEN_ELEMENTS.match(text, end):
                _, end = decoder.raw_decode(text, between.end())
                self.reader.read_event(text[between.end() : end].encode())
        except (ValueError, RecursionError):
            pass  # The end of the array, or of all that arrived.
        return super().completion(interruption)


def member(members: Mapping[str, Any], name: str) -> Any:
    """Under either spelling."""
    return next((value for spelled, value in members.items() if plain(spelled) == name), None)


class Generation(Endpoint):
    name = "generate"
    reader = _Reader

    def read_request(self, json: bytes, target: Target) -> Request:
        asked = wire.decode(json, dict[str, Raw])
        config = value_of(member(asked, "generationconfig") or b"{}")
        config = config if type(config) is dict else {}
        thinking = member(config, "thinkingconfig")
        tier = target.headers.get("x-vertex-ai-llm-shared-request-type")
        return Request(
            model_in(target),
            json,
            target=target,
            is_stream=target.path.endswith(":streamGenerateContent"),
            output_cap=positive(member(config, "maxoutputtokens")),
            cap_field=("generationConfig", "maxOutputTokens"),
            thinking_budget=positive(
                member(thinking, "thinkingbudget") if type(thinking) is dict else 0
            )
            or 0,
            choices=positive(member(config, "candidatecount")) or 1,
            service_tier=tier_named(tier or value_of(member(asked, "servicetier") or b"null")),
        )

    def framing(self, request: Request, headers: Mapping[str, str]) -> type[Stream] | None:
        is_array = request.is_stream and "alt=sse" not in request.target.query
        return ArrayStream if is_array and "json" in headers.get("content-type", "") else None
