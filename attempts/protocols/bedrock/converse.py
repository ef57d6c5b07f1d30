"""Converse, and its stream."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.base import Endpoint, ReplyReader, Request, model_in, positive
from attempts.protocols.bedrock import frames
from attempts.protocols.bedrock.usage import add_conditions, read_usage
from attempts.protocols.decoding import ABSENT, LooseDecoder, dig, is_collection, model_name
from attempts.protocols.meter import Meter
from attempts.protocols.routes import Target
from attempts.protocols.streams import Stream
from costledger import wire


class _ToolConfig(msgspec.Struct):
    tools: list[dict[str, Raw]] = []


class _Envelope(msgspec.Struct, rename="camel"):
    inference_config: Any = None
    additional_model_request_fields: Any = None
    guardrail_config: Any = None
    service_tier: Any = None
    tool_config: Raw = ABSENT


class _Reply(msgspec.Struct, rename="camel"):
    """Also a stream's `metadata`."""

    output: Raw = ABSENT
    usage: Any = None
    service_tier: Any = None
    performance_config: Any = None
    trace: Any = None


class _Event(msgspec.Struct, rename="camel"):
    message_stop: Any = None
    metadata: _Reply | None = None


_decode, _decode_event = LooseDecoder(_Reply), LooseDecoder(_Event)
_decode_tools = LooseDecoder(_ToolConfig)


class _Reader(ReplyReader):
    _reply = _Reply()

    def read_whole(self, body: bytes) -> str:
        self._reply = _decode(body) or _Reply()
        return "" if is_collection(self._reply.output) else "invalid_response"

    def read_event(self, data: bytes) -> bool:
        event = _decode_event(data) or _Event()
        self.is_ending |= event.message_stop is not None
        if event.metadata:
            self._reply, self.ended = event.metadata, self.is_ending
        return True

    def is_whole(self, was_interrupted: bool) -> bool:
        return self.ended or (self.is_ending and not was_interrupted)

    def meter(self) -> Meter:
        reply = self._reply
        meter = read_usage(reply.usage, self.request)
        latency = dig(reply.performance_config, "latency")
        add_conditions(meter, self.request, dig(reply.service_tier, "type"), latency)
        routed_to = model_name(dig(reply.trace, "promptRouter", "invokedModelId"))
        meter.served_model = routed_to.rpartition("/")[2]
        return meter


class Framed(Endpoint):
    def framing(self, request: Request, headers: Mapping[str, str]) -> type[Stream] | None:
        is_framed = headers.get("content-type", "").startswith(frames.CONTENT_TYPE)
        return frames.FrameStream if is_framed else None


class Converse(Framed):
    name = "converse"
    reader = _Reader

    def read_request(self, json: bytes, target: Target) -> Request:
        asked, model = wire.decode(json, _Envelope), model_in(target)
        tools = (
            (_decode_tools(asked.tool_config) or _ToolConfig()).tools
            if is_collection(asked.tool_config)
            else []
        )
        own = asked.additional_model_request_fields
        extras = {
            "guardrail": asked.guardrail_config,
            "system_tool": any("systemTool" in tool for tool in tools),
        }
        return Request(
            model,
            json,
            target=target,
            output_cap=positive(dig(asked.inference_config, "maxTokens")),
            cap_field=("inferenceConfig", "maxTokens"),
            thinking_budget=max(
                positive(dig(own, name, "budget_tokens")) or 0
                for name in ("thinking", "reasoning_config")
            ),
            fallbacks=() if "prompt-router/" in model else None,
            service_tier=dig(asked.service_tier, "type"),
            unpriced_extras=tuple(name for name, is_on in extras.items() if is_on),
        )
