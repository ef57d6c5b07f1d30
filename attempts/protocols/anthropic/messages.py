"""POST /v1/messages."""

from typing import Any

import msgspec

from attempts.protocols.anthropic.usage import merge_usage, read_usage, settle_refusal
from attempts.protocols.base import Endpoint, ReplyReader, Request, fallbacks_in, positive
from attempts.protocols.decoding import LooseDecoder, dig
from attempts.protocols.meter import Meter
from attempts.values.gaps import Gap
from costledger import wire

_CODE_TOOLS = {"code_execution", "bash_code_execution", "text_editor_code_execution"}
# Usage holds all that these cost.
_METERED_TOOLS = {
    "web_search",
    "web_fetch",
    "advisor",
    "tool_search_tool_regex",
    "tool_search_tool_bm25",
}


class _Envelope(msgspec.Struct):
    model: wire.ModelName
    stream: Any = None
    max_tokens: Any = None
    speed: Any = None
    fallbacks: Any = None
    models: Any = None  # OpenRouter's fallbacks.


class _Block(msgspec.Struct):
    type: Any = None
    name: Any = None
    trigger: Any = None


class _Message(msgspec.Struct):
    """Also the `delta` of a `message_delta`."""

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


class _Reader(ReplyReader):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._usage: dict[str, Any] = {}
        self._output_is_final = self._has_container = False
        self._last_output: Any = None
        self._tools: list[str] = []
        self._hops: list[Any] = []
        self._stop = _Message()

    def read_whole(self, body: bytes) -> str:
        message = _decode_message(body) or _Message()
        self._take(message, message.usage)
        self._output_is_final = True
        if message.error:
            return "provider_error"
        return "invalid_response" if message.content is None else ""

    def read_event(self, data: bytes) -> bool:
        event = _decode_event(data) or _Event()
        if event.type == "message_start" and event.message:
            self._take(event.message, event.message.usage)
        elif event.type == "message_delta":
            self._take(event.delta or _Message(), event.usage)
            self._output_is_final |= dig(event.usage, "output_tokens") is not None
        elif event.content_block:
            self._take_block(event.content_block)
        self.failed |= event.type == "error"
        self.ended = event.type in ("message_stop", "error")
        return True

    def _take(self, message: _Message, usage: Any) -> None:
        self.served_model = message.model or self.served_model
        self._has_container |= bool(message.container)
        if message.stop_reason:
            self._stop = message
        if type(usage) is dict:
            self._usage = merge_usage(self._usage, usage) if self._usage else usage
            self._last_output = usage.get("output_tokens")
        for block in message.content or ():
            self._take_block(block)

    def _take_block(self, block: _Block) -> None:
        if block.type == "server_tool_use":
            self._tools.append(str(block.name))
        elif block.type == "fallback":
            self._hops.append(dig(block.trigger, "category"))

    def meter(self) -> Meter:
        meter = read_usage(self._usage, self.request.service_tier, self._hops)
        if not self._output_is_final:  # `message_start` has a count, but not the last.
            meter.counts.pop("outputTokens", None)
            meter.gaps += [Gap.CUT_SHORT] if self._usage else []
        elif self._stop.stop_reason == "refusal" and self._last_output == 0:
            settle_refusal(meter, dig(self._stop.stop_details, "category"))
        self._meter_tools(meter)
        return meter

    def _meter_tools(self, meter: Meter) -> None:
        meter.at_least("codeExecutions", sum(tool in _CODE_TOOLS for tool in self._tools))
        if self._has_container and not meter.counts.get("codeExecutions"):
            meter.gaps.append(Gap.CONTAINER)
        if "web_search" in self._tools and "webSearches" not in meter.counts:
            meter.gaps.append(Gap.SEARCH_COUNT)
        meter.gaps += map(Gap.TOOL.about, sorted(set(self._tools) - _CODE_TOOLS - _METERED_TOOLS))


class Messages(Endpoint):
    name = "messages"
    path = "/v1/messages"
    reader = _Reader

    def read_request(self, json: bytes) -> Request:
        asked = wire.decode(json, _Envelope)
        return Request(
            asked.model,
            json,
            is_stream=asked.stream is True,
            output_cap=positive(asked.max_tokens),
            fallbacks=fallbacks_in(asked.fallbacks, asked.models),
            service_tier=asked.speed,
        )
