"""Anthropic's messages, which Vertex and Bedrock serve too."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.anthropic.usage import read_usage, settle_refusal, still_standing
from attempts.protocols.base import (
    Endpoint,
    ReplyReader,
    Request,
    fallbacks_in,
    model_in,
    positive,
    routes_to_search,
)
from attempts.protocols.decoding import ABSENT, LooseDecoder, dig, value_of
from attempts.protocols.meter import Meter
from attempts.protocols.placeholders import merge_usage, without_output
from attempts.protocols.references import named_in
from attempts.protocols.routes import Target
from attempts.values.gaps import Gap
from costledger import wire

_CODE_TOOLS = {"code_execution", "bash_code_execution", "text_editor_code_execution"}
_FREE_CODE_SINCE = "20260209"
# Usage holds all that these cost.
_METERED_TOOLS = {
    "web_search",
    "web_fetch",
    "advisor",
    "tool_search_tool_regex",
    "tool_search_tool_bm25",
}


class _Envelope(msgspec.Struct):
    model: wire.ModelName | None = None
    stream: Any = None
    max_tokens: Any = None
    speed: Any = None
    inference_geo: Any = None
    thread: Any = None
    diagnostics: Any = None
    plugins: Any = None
    fallbacks: Any = None
    models: Any = None  # OpenRouter's fallbacks.


class _Block(msgspec.Struct):
    type: Any = None
    name: Any = None
    trigger: Any = None
    content: Raw = ABSENT


class _Message(msgspec.Struct):
    """Also the `delta` of a `message_delta`."""

    id: Any = None
    model: Any = None
    usage: Any = None
    error: Any = None
    content: list[_Block] | None = None
    container: Any = None
    stop_reason: Any = None
    stop_details: Any = None


class _Event(msgspec.Struct):
    type: Any = None
    message: _Message | None = None
    delta: _Message | None = None
    content_block: _Block | None = None
    usage: Any = None


_decode_message, _decode_event = LooseDecoder(_Message), LooseDecoder(_Event)


class MessageReader(ReplyReader):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._usage: dict[str, Any] = {}
        self._came_whole = self._has_streamed_output = self._has_container = False
        self._tools: list[str] = []
        self._hops: list[Any] = []
        self._stop = _Message()
        self._made: list[Any] = []

    def read_whole(self, body: bytes) -> str:
        message = _decode_message(body) or _Message()
        self._take(message, message.usage)
        self._came_whole = True
        if message.error:
            return "provider_error"
        return "invalid_response" if message.content is None else ""

    def read_event(self, data: bytes) -> bool:
        event = _decode_event(data) or _Event()
        if event.type == "content_block_delta":
            self._has_streamed_output = True
        elif event.type == "message_start" and event.message:
            # Its count of output is only that of the first token or so.
            self._take(event.message, without_output(event.message.usage))
        elif event.type == "message_delta":
            self._take(event.delta or _Message(), event.usage)
        elif event.content_block:
            self._take_block(event.content_block)
        self.failed |= event.type == "error"
        self.ended = event.type in ("message_stop", "error")
        return True

    def _take(self, message: _Message, usage: Any) -> None:
        self.served_model = message.model or self.served_model
        self._has_container |= bool(message.container)
        self._made += self.request.is_stored and message.id, dig(message.container, "id")
        if message.stop_reason:
            self._stop = message
        self._usage = merge_usage(still_standing(self._usage, usage), usage)
        for block in message.content or ():
            self._take_block(block)

    def _take_block(self, block: _Block) -> None:
        if block.type == "server_tool_use":
            self._tools.append(str(block.name))
        elif block.type == "fallback":
            self._hops.append(dig(block.trigger, "category"))
        elif self.request.target.is_shared and str(block.type).endswith("execution_tool_result"):
            self._made += named_in(value_of(block.content))

    def objects_made(self) -> Iterable[Any]:
        return self._made

    def meter(self) -> Meter:
        meter = read_usage(self._usage, self.request, self._hops)
        self._meter_tools(meter)
        if meter.counts.get("outputTokens") == 0:
            self._explain_no_output(meter)
        if self._usage and not self._came_whole and "outputTokens" not in meter.counts:
            meter.gaps.append(Gap.CUT_SHORT)
        return meter

    def _explain_no_output(self, meter: Meter) -> None:
        has_refused = self._stop.stop_reason == "refusal"
        if self._has_streamed_output:
            del meter.counts["outputTokens"]  # The zero is a placeholder.
        elif has_refused and any(block.type != "fallback" for block in self._stop.content or ()):
            meter.gaps.append(Gap.REFUSAL)  # One that comes partway through output is billed.
        elif has_refused:
            settle_refusal(meter, dig(self._stop.stop_details, "category"))

    def _meter_tools(self, meter: Meter) -> None:
        meter.at_least("codeExecutions", sum(tool in _CODE_TOOLS for tool in self._tools))
        has_run_code = bool(meter.counts.get("codeExecutions"))
        if (has_run_code or self._has_container) and _code_is_free(self.request):
            meter.counts.pop("codeExecutions", None)
        elif self._has_container and not has_run_code:
            meter.gaps.append(Gap.CONTAINER)
        if "web_search" in self._tools and "webSearches" not in meter.counts:
            meter.gaps.append(Gap.SEARCH_COUNT)
        meter.gaps += map(Gap.TOOL.about, sorted(set(self._tools) - _CODE_TOOLS - _METERED_TOOLS))


def _code_is_free(request: Request) -> bool:
    """Anthropic charges nothing for code execution beside its newer web tools."""
    kinds = (str(dig(tool, "type")).rpartition("_") for tool in request.tools())
    return any(
        name in ("web_search", "web_fetch") and version >= _FREE_CODE_SINCE
        for name, _, version in kinds
    )


class Messages(Endpoint):
    name = "messages"
    reader = MessageReader

    def read_request(self, json: bytes, target: Target) -> Request:
        asked = wire.decode(json, _Envelope)
        model = model_in(target, asked.model)
        return Request(
            model,
            json,
            target=target,
            is_stored=asked.thread is not None or asked.diagnostics is not None,
            is_stream=asked.stream is True,
            output_cap=positive(asked.max_tokens),
            cap_field=("max_tokens",),
            fallbacks=fallbacks_in(asked.fallbacks, asked.models),
            bills_declined=bool(asked.fallbacks),
            service_tier=asked.speed,
            region=asked.inference_geo,
            allows_search=routes_to_search(model, asked.plugins),
        )
