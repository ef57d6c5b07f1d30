"""What OpenAI's requests share, and how a chat stream is asked for its usage."""

import re
from itertools import islice
from typing import Any

import msgspec

from attempts.protocols.base import Request, fallbacks_in, model_in, positive, routes_to_search
from attempts.protocols.decoding import dig, value_of
from attempts.protocols.routes import Target
from costledger import wire

_OPTIONS_KEY = re.compile(rb'"stream_options"\s*:\s*(null|\{[^{}]*\})')
_MAX_TRIES = 8
_API_VERSION = re.compile(r"[?&]api-version=(\d{4}-\d\d)")


class Envelope(msgspec.Struct):
    model: wire.ModelName | None = None
    stream: Any = None
    stream_options: dict[str, Any] | msgspec.UnsetType | None = msgspec.UNSET
    n: Any = None
    max_tokens: Any = None
    max_completion_tokens: Any = None
    max_output_tokens: Any = None
    service_tier: Any = None
    store: Any = None
    prediction: Any = None
    reasoning: Any = None
    background: Any = None
    background_options: Any = None
    web_search_options: Any = None
    plugins: Any = None
    enable_search: Any = None  # Alibaba's.
    # How routers are allowed to answer with another model.
    models: Any = None
    route: Any = None
    fallbacks: Any = None
    provider_options: Any = msgspec.field(default=None, name="providerOptions")

    def request(self, json: bytes, target: Target, *caps: Any) -> Request:
        model = model_in(target, self.model)
        is_routed = self.route == "fallback" or model.rpartition("/")[2] == "auto"
        at_vercel = dig(self.provider_options, "gateway", "models")
        return Request(
            model,
            json,
            target=target,
            is_stored=self.store is True,
            is_stream=self.stream is True,
            output_cap=max(filter(None, map(positive, caps)), default=None),
            thinking_budget=positive(dig(self.reasoning, "max_tokens")) or 0,  # OpenRouter's.
            choices=positive(self.n) or 1,
            fallbacks=fallbacks_in(self.models, self.fallbacks, at_vercel, is_routed),
            service_tier=self.service_tier,
            completion_window=dig(self.background_options, "completion_window"),
            asks_for_search=self.web_search_options is not None,
            allows_search=bool(self.enable_search) or routes_to_search(model, self.plugins),
        )


def is_old_azure(target: Target) -> bool:
    """Such a version of its API refuses `stream_options` and `max_completion_tokens`."""
    version = _API_VERSION.search(target.query)
    return version is not None and version[1] < "2024-09"


def asking_for_usage(json: bytes, asked: Envelope, target: Target) -> bytes | None:
    """The body with `include_usage` set and no other byte changed, or None if it is set already."""
    options = asked.stream_options or {}
    if options.get("include_usage") is True or is_old_azure(target):
        return None
    wanted = msgspec.json.encode(options | {"include_usage": True})
    if asked.stream_options is not msgspec.UNSET:
        # A tool's schema may use the same name, so check which one is the request's own.
        for found in islice(_OPTIONS_KEY.finditer(json), _MAX_TRIES):
            body = json[: found.start(1)] + wanted + json[found.end(1) :]
            if dig(value_of(body), "stream_options", "include_usage") is True:
                return body
    end = json.rindex(b"}")  # Of two members with one name, parsers take the later.
    return b'%b,"stream_options":%b%b' % (json[:end], wanted, json[end:])
