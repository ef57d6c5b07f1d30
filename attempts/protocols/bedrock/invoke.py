"""InvokeModel, and its stream. The bodies are each model's own, and Bedrock counts beside them."""

import base64
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.anthropic.messages import MessageReader
from attempts.protocols.base import ReplyReader, Request, model_in, positive
from attempts.protocols.bedrock.converse import Framed
from attempts.protocols.bedrock.usage import add_conditions, read_usage
from attempts.protocols.bounds import Demand
from attempts.protocols.decoding import LooseDecoder, dig, value_of
from attempts.protocols.meter import Meter
from attempts.protocols.openai import usage as openai
from attempts.protocols.routes import Target
from costledger import wire

_COUNT_HEADERS = {
    "inputTokenCount": "x-amzn-bedrock-input-token-count",
    "outputTokenCount": "x-amzn-bedrock-output-token-count",
    "cacheReadInputTokenCount": "x-amzn-bedrock-cache-read-input-token-count",
    "cacheWriteInputTokenCount": "x-amzn-bedrock-cache-write-input-token-count",
}
# How most of Claude's events start. Only the first of them says anything of the bill.
_CLAUDES_TEXT = base64.b64encode(b'{"type":"content_block_delt')
_CAPS = (
    ("max_tokens",),
    ("max_completion_tokens",),
    ("max_tokens_to_sample",),
    ("max_gen_len",),
    ("inferenceConfig", "maxTokens"),
    ("inferenceConfig", "max_new_tokens"),
    ("textGenerationConfig", "maxTokenCount"),
)


class _Native(msgspec.Struct):
    """A whole reply, or one event."""

    metrics: Any = msgspec.field(default=None, name="amazon-bedrock-invocationMetrics")
    usage: Any = None
    images: list[Raw] | None = None
    titans_input: Any = msgspec.field(default=None, name="inputTextTokenCount")
    prompt_token_count: Any = None  # Llama's.
    generation_token_count: Any = None


class _Chunk(msgspec.Struct):
    content: bytes = msgspec.field(default=b"", name="bytes")


class _Event(msgspec.Struct):
    chunk: _Chunk | None = None


_decode, _decode_event = LooseDecoder(_Native), LooseDecoder(_Event)


class _Reader(ReplyReader):
    _last = _Native()
    _has_text = False

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # Claude's own usage says more than Bedrock's counts do.
        self._claude = MessageReader(request) if b'"anthropic_version"' in request.json else None

    def read_whole(self, body: bytes) -> str:
        if self._claude:
            self._claude.read_whole(body)
        native = _decode(body)
        self._last = native or _Native()
        return "" if native else "invalid_response"

    def read_event(self, data: bytes) -> bool:
        is_more_text = _CLAUDES_TEXT in data[:80]
        if is_more_text and self._has_text:
            return True
        self._has_text |= is_more_text
        if not (chunk := (_decode_event(data) or _Event()).chunk):
            return True
        if self._claude:
            self._claude.read_event(chunk.content)
            self.failed, self.ended = self._claude.failed, self._claude.ended
        if (native := _decode(chunk.content)) and native.metrics:
            self._last, self.ended = native, True
        return True

    def meter(self) -> Meter:
        meter = self._claude.meter() if self._claude else Meter()
        if "outputTokens" not in meter.counts and (counted := self._as_counted()).has_work:
            meter = counted
        tier = self.headers.get("x-amzn-bedrock-service-tier")
        latency = self.headers.get("x-amzn-bedrock-performanceconfig-latency")
        add_conditions(meter, self.request, tier, latency)
        meter.region = ""  # The model's id says where it ran, and has a price of its own.
        return meter

    def _as_counted(self) -> Meter:
        native, request = self._last, self.request
        if native.images:
            meter = Meter()
            meter.at_least("images", len(native.images))
            return meter
        if dig(native.usage, "prompt_tokens"):
            return openai.read_usage(native.usage, request, None)
        in_headers = {name: self.headers.get(header, "") for name, header in _COUNT_HEADERS.items()}
        in_body = {
            "inputTokens": native.titans_input or native.prompt_token_count,
            "outputTokens": native.generation_token_count,
        }
        counted = {
            name: int(text)
            for name, text in in_headers.items()
            if text.isdecimal() and len(text) < 16
        }
        own = native.usage if dig(native.usage, "inputTokens") else None
        return read_usage(own or native.metrics or counted or in_body, request)


class Invoke(Framed):
    name = "invoke"
    reader = _Reader

    def read_request(self, json: bytes, target: Target) -> Request:
        wire.check_density(json)
        asked, model = value_of(json), model_in(target)
        cap = max(filter(None, (positive(dig(asked, *path)) for path in _CAPS)), default=None)
        has_guardrail = "x-amzn-bedrock-guardrailidentifier" in target.headers
        return Request(
            model,
            json,
            target=target,
            output_cap=0 if "embed" in model or "rerank" in model else cap,
            service_tier=target.headers.get("x-amzn-bedrock-service-tier"),
            unpriced_extras=("guardrail",) if has_guardrail else (),
        )

    def demand(self, request: Request, if_unknown: int) -> Demand:
        demand = super().demand(request, if_unknown)
        if b"numberOfImages" in request.json:
            asked = dig(value_of(request.json), "imageGenerationConfig", "numberOfImages")
            demand.units.update(images=positive(asked) or 1)
        return demand
