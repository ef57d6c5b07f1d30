"""OpenAI's API, and the many servers that follow it."""

from typing import Any

from attempts.protocols.openai.routes import ROUTES
from attempts.protocols.protocol import Outgoing, Protocol, error_type

GREETING = [{"role": "user", "content": "Hi"}]


class OpenAi(Protocol):
    name = "openai"
    label = "OpenAI-compatible"
    mount = "(?:/v1|/v2(?=/rerank$))"
    base_path = "/v1"
    base_url_variable = "OPENAI_BASE_URL"
    key_variable = "OPENAI_API_KEY"

    def address(self, outgoing: Outgoing) -> None:
        super().address(outgoing)
        if outgoing.path.startswith("/v2/"):  # Cohere's, which lies beside the base.
            outgoing.base_url = outgoing.base_url.removesuffix("/v1").removesuffix("/compatibility")

    def minimal_request(self, model: str, preset: str) -> tuple[str, dict[str, Any]]:
        mount, body = self.usual_mount, {"model": model}
        if preset == "voyage" or "embed" in model:
            return f"{mount}/embeddings", body | {"input": "Hi"}
        if preset == "perplexity":
            return f"{mount}/responses", body | {"input": "Hi", "max_output_tokens": 16}
        return f"{mount}/chat/completions", body | {
            "messages": GREETING,
            "max_completion_tokens": 16,
        }

    def error_fields(self, status: int, code: str, message: str) -> dict[str, Any]:
        return {
            "error": {"type": error_type(status), "code": code, "message": message, "param": None}
        }


OPENAI = OpenAi(*ROUTES)
