"""Chat completions, and the plain completions that came before them."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.base import Endpoint, ReplyReader, Request, positive
from attempts.protocols.decoding import (
    ABSENT,
    LooseDecoder,
    dig,
    is_collection,
    members_of,
    model_name,
)
from attempts.protocols.meter import Meter
from attempts.protocols.openai.requests import Envelope, asking_for_usage, is_old_azure
from attempts.protocols.openai.usage import read_usage
from attempts.protocols.placeholders import brings_up_to_date, has_counts, has_output, merge_usage
from attempts.protocols.protocol import Protocol
from attempts.protocols.routes import Target
from attempts.values.gaps import Gap
from costledger import wire

_FAILED_FINISHES = ("error", "abort", "aborted", "insufficient_system_resource", "network_error")
_SEARCH_MODEL = re.compile("-search-(preview|api)")
_UNCAPPED_COMPLETION_TOKENS = 4096  # Servers stop far sooner: OpenAI at 16.
_GROQ_TOOLS = {"search": "webSearches", "python": "codeExecutions"}


class _Kind(msgspec.Struct):
    """An annotation, or a tool that Groq ran."""

    type: Any = None
    index: Any = None


class _Audio(msgspec.Struct):
    id: Any = None


class _Message(msgspec.Struct):
    annotations: list[_Kind] | None = None
    audio: _Audio | None = None
    executed_tools: list[_Kind] | None = None


class _Choice(msgspec.Struct):
    finish_reason: Any = None
    usage: Any = None  # Moonshot puts it here.
    message: _Message | None = None
    delta: _Message | None = None


class _Chunk(msgspec.Struct):
    """Also a whole reply. Its text is skipped, not decoded."""

    id: Any = None
    model: Any = None
    choices: list[_Choice] | None = None
    usage: Any = None
    error: Any = None
    service_tier: Any = None
    x_groq: Any = None
    usage_breakdown: Any = None
    citations: list[Raw] | None = None
    search_results: list[Raw] | None = None
    web_search: list[Raw] | None = None


_decode = LooseDecoder(_Chunk)


class _Reader(ReplyReader):
    _came_whole = False
    _usage_is_latest = False  # Nothing more was generated after it.
    _usage_came_alone = False
    _finished = False
    _tier: Any = None
    _breakdown: Any = None
    _has_sources = False
    _has_usage_of_all_choices = False

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._usage: dict[str, Any] = {}
        self._tools: dict[str, str] = {}
        self._made: dict[str, None] = {}

    def read_whole(self, body: bytes) -> str:
        reply = _decode(body) or _Chunk()
        self._take(reply)
        self._came_whole = True
        if self.failed:
            return "provider_error"
        has_answer = reply.choices is not None or is_collection(
            (members_of(body) or {}).get("choices", ABSENT)
        )
        return "" if has_answer else "invalid_response"

    def read_event(self, data: bytes) -> bool:
        if data.strip() == b"[DONE]":
            self.ended = True
            return True
        chunk = _decode(data)
        if chunk is None:
            return True
        self._take(chunk)
        is_unasked = self.request.asking_for_usage is not None
        return not (is_unasked and chunk.usage and not chunk.choices and not chunk.error)

    def _take(self, chunk: _Chunk) -> None:
        if not self._finished and (chunk.choices or not chunk.usage):
            self._usage_is_latest = False
        self.served_model = chunk.model or self.served_model
        if self.request.is_stored and type(chunk.id) is str:
            self._made[chunk.id] = None
        if chunk.service_tier and chunk.service_tier != "auto":
            self._tier = chunk.service_tier
        if chunk.citations or chunk.search_results or chunk.web_search:
            self._has_sources = True
        for choice in chunk.choices or ():
            self._take_choice(choice)
            if choice.usage:
                self._take_usage(choice.usage, chunk)
        if chunk.error:
            self.failed = True
        if chunk.x_groq or chunk.usage_breakdown:
            if usage := dig(chunk.x_groq, "usage"):
                self._take_usage(usage, chunk)
            self.failed |= bool(dig(chunk.x_groq, "error"))
            groq_steps = chunk.usage_breakdown or dig(chunk.x_groq, "usage_breakdown")
            self._breakdown = groq_steps or self._breakdown
        if chunk.usage:
            self._take_usage(chunk.usage, chunk)
            self._has_usage_of_all_choices = True

    def _take_usage(self, usage: Any, chunk: _Chunk) -> None:
        """Some servers send a running total with every chunk."""
        if brings_up_to_date(self._usage, usage):
            self._usage_is_latest, self._usage_came_alone = True, not chunk.choices
        self._usage = merge_usage(self._usage, usage)

    def _take_choice(self, choice: _Choice) -> None:
        if choice.finish_reason:
            self._finished = True
            self.failed |= choice.finish_reason in _FAILED_FINISHES
        if message := choice.message or choice.delta:
            if message.audio and type(message.audio.id) is str:
                self._made[message.audio.id] = None
            if message.annotations:
                self._has_sources |= any(
                    each.type == "url_citation" for each in message.annotations
                )
            for tool in message.executed_tools or ():  # A stream repeats each, with its result.
                self._tools[str(len(self._tools) if tool.index is None else tool.index)] = str(
                    tool.type
                )

    @property
    def _usage_is_final(self) -> bool:
        if self._came_whole or not self._usage_is_latest:
            return self._came_whole
        if (self._finished or self.ended) and not self.failed:
            return True
        return (self._finished or self._usage_came_alone) and has_output(self._usage)

    def is_whole(self, was_interrupted: bool) -> bool:
        """[DONE] alone proves nothing: some servers send it after giving up."""
        has_usage = self._usage_is_final and has_counts(self._usage)
        if self.ended:
            return self._finished or has_usage
        return self._finished and self._usage_is_final and not was_interrupted

    def objects_made(self) -> Iterable[Any]:
        return self._made

    def error_event(self, protocol: Protocol, code: str, message: str) -> bytes:
        return b"data: %b\n\n" % protocol.error_body(500, code, message)

    def meter(self) -> Meter:
        meter = self._read(self._usage)
        if self._usage and not self._usage_is_final:
            meter.gaps.append(Gap.CUT_SHORT)
        if self._usage and self.request.choices > 1 and not self._has_usage_of_all_choices:
            meter.gaps.append(Gap.UNREAD.about("choices.usage"))
        if type(steps := dig(self._breakdown, "models")) is list and steps:
            self._split_by_model(meter, steps)
        self._meter_tools(meter)
        return meter

    def _read(self, usage: Any) -> Meter:
        return read_usage(usage, self.request, self.served_model, self._tier)

    def _split_by_model(self, meter: Meter, steps: list[Any]) -> None:
        """Groq's compound systems bill each model that they call at its own prices."""
        names = [model_name(dig(step, "model")) for step in steps]
        if set(names) == {model_name(self.served_model)}:
            return
        for name, step in zip(names, steps, strict=True):
            meter.add_part(self._read(dig(step, "usage")), name)
        meter.counts = {"inputTokens": 0, "outputTokens": 0}

    def _meter_tools(self, meter: Meter) -> None:
        for kind, calls in Counter(self._tools.values()).items() if self._tools else ():
            if kind in _GROQ_TOOLS:
                meter.at_least(_GROQ_TOOLS[kind], calls)
            else:
                meter.gaps.append(Gap.TOOL.about(kind))
        if "webSearches" in meter.counts or "requests" in meter.counts or not meter.has_work:
            return
        # OpenAI's search models search once for each call, and their usage does not show it.
        if self.request.asks_for_search or _SEARCH_MODEL.search(self.request.model):
            meter.at_least("webSearches", 1)
        elif self._has_sources:
            meter.gaps.append(Gap.SEARCH_COUNT)


class Chat(Endpoint):
    name = "chat"
    reader = _Reader

    def read_request(self, json: bytes, target: Target) -> Request:
        asked = wire.decode(json, Envelope)
        request = asked.request(json, target, asked.max_tokens, asked.max_completion_tokens)
        is_older = target.only_max_tokens or is_old_azure(target)
        if asked.prediction is None:  # OpenAI takes no cap beside one.
            request.cap_field = ("max_tokens" if is_older else "max_completion_tokens",)
            request.is_cap_misnamed = is_older and not positive(asked.max_tokens)
        if request.is_stream:
            request.asking_for_usage = asking_for_usage(json, asked, target)
        return request


class _Prompts(msgspec.Struct):
    prompt: Any = None
    best_of: Any = None


class Completions(Chat):
    name = "completions"

    def read_request(self, json: bytes, target: Target) -> Request:
        request, asked = super().read_request(json, target), wire.decode(json, _Prompts)
        # A list of numbers is one prompt, given as tokens.
        are_many = type(asked.prompt) is list and any(
            type(each) is not int for each in asked.prompt
        )
        each = max(request.choices, positive(asked.best_of) or 1)
        request.choices = each * (len(asked.prompt) if are_many else 1)
        request.is_cap_misnamed = False
        request.output_cap = request.output_cap or _UNCAPPED_COMPLETION_TOKENS
        return request
