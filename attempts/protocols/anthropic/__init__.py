"""Anthropic's Messages API."""

from typing import Any

from attempts.protocols.anthropic.messages import Messages
from attempts.protocols.base import Protocol


class Anthropic(Protocol):
    name = "anthropic"
    label = "Anthropic"
    sdk_header = "anthropic-version"
    base_url_variable = "ANTHROPIC_BASE_URL"
    key_variable = "ANTHROPIC_API_KEY"

    def authenticate(self, headers: dict[str, str], secret: str, caller_used_bearer: bool) -> None:
        """The caller's SDK knows which of the two headers its version of the API takes."""
        headers.setdefault("anthropic-version", "2023-06-01")
        if caller_used_bearer:
            super().authenticate(headers, secret, caller_used_bearer)
        else:
            headers["x-api-key"] = secret

    def minimal_payload(self) -> dict[str, Any]:
        return {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 16}

    def error_fields(self, kind: str, code: str, message: str) -> dict[str, Any]:
        return {"type": "error", "error": {"type": kind, "code": code, "message": message}}


MESSAGES = Messages()
ANTHROPIC = Anthropic(MESSAGES)
