"""The three protocols: their endpoints, and the shape of their errors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from attempts.protocols import usage
from attempts.protocols.usage import Metered

JEV, OPENAI, ANTHROPIC = "jev", "openai", "anthropic"


@dataclass(frozen=True)
class Endpoint:
    name: str
    protocol: str
    path: str
    answer_field: str  # A successful reply without it is no answer.
    read_usage: Callable[[Any], Metered]


SYSTEM_ONE = Endpoint("systemone", JEV, "/v1/systemone", "answers", usage.read_jev)
CHAT = Endpoint("chat", OPENAI, "/v1/chat/completions", "choices", usage.read_chat)
RESPONSES = Endpoint("responses", OPENAI, "/v1/responses", "output", usage.read_responses)
EMBEDDINGS = Endpoint("embeddings", OPENAI, "/v1/embeddings", "data", usage.read_embeddings)
MESSAGES = Endpoint("messages", ANTHROPIC, "/v1/messages", "content", usage.read_messages)
ENDPOINTS = {each.path: each for each in (SYSTEM_ONE, CHAT, RESPONSES, EMBEDDINGS, MESSAGES)}

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    424: "api_error",
}


def provider_url(protocol: str, base_url: str, path: str) -> str:
    """OpenAI's SDK takes a base that ends in the version. The others add it."""
    return base_url + (path.removeprefix("/v1") if protocol == OPENAI else path)


def error_body(protocol: str, status: int, code: str, message: str) -> bytes:
    """One of our own errors, in the shape that the protocol's SDK can read."""
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    if protocol == JEV:
        return msgspec.json.encode({"detail": {"error_type": code, "message": message}})
    error = {"type": kind, "code": code, "message": message}
    if protocol == ANTHROPIC:
        return msgspec.json.encode({"type": "error", "error": error})
    return msgspec.json.encode({"error": error | {"param": None}})
