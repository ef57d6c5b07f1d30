"""Anthropic's API."""

from typing import Any

from attempts.protocols.anthropic.batches import MESSAGES, MessageBatch
from attempts.protocols.protocol import Outgoing, Protocol, error_type
from attempts.protocols.routes import LISTS, MAKES, PASSES, Free, Route


class Anthropic(Protocol):
    name = "anthropic"
    label = "Anthropic"
    sdk_headers = ("anthropic-version",)
    only_kind = MESSAGES.name
    base_url_variable = "ANTHROPIC_BASE_URL"
    key_variable = "ANTHROPIC_API_KEY"

    def authenticate(self, outgoing: Outgoing, secret: str) -> None:
        """The caller's SDK knows which of the two headers its version of the API takes."""
        outgoing.headers.setdefault("anthropic-version", "2023-06-01")
        if outgoing.target.caller_used_bearer:
            super().authenticate(outgoing, secret)
        else:
            outgoing.headers["x-api-key"] = secret

    def minimal_request(self, model: str, preset: str) -> tuple[str, dict[str, Any]]:
        messages = [{"role": "user", "content": "Hi"}]
        return "/v1/messages", {"model": model, "messages": messages, "max_tokens": 16}

    def error_fields(self, status: int, code: str, message: str) -> dict[str, Any]:
        error = {"type": error_type(status), "code": code, "message": message}
        return {"type": "error", "error": error}


BATCH = MessageBatch()
_WATCHES_BATCH = Free(watches=BATCH, links_to_results=True)

ANTHROPIC = Anthropic(
    Route("POST", "/messages", MESSAGES),
    Route("POST", "/messages/batches", BATCH),
    Route("POST", "/messages/count_tokens", PASSES),
    Route("GET", "/models", PASSES),
    Route("GET", "/models/{name}", PASSES),
    Route("GET", "/messages/batches", Free(is_private=True, links_to_results=True)),
    Route("GET DELETE", "/messages/batches/{id}", _WATCHES_BATCH),
    Route("POST", "/messages/batches/{id}/cancel", _WATCHES_BATCH),
    Route("GET", "/messages/batches/{id}/results", PASSES),
    Route("POST", "/files", MAKES),
    Route("GET", "/files", LISTS),
    Route("GET DELETE", "/files/{id}", PASSES),
    Route("GET", "/files/{id}/content", PASSES),
)
