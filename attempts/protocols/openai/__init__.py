"""OpenAI's API, and the many servers that follow it."""

from typing import Any

from attempts.protocols.base import Protocol
from attempts.protocols.openai.chat import Chat
from attempts.protocols.openai.embeddings import Embeddings
from attempts.protocols.openai.responses import Compaction, Responses


class OpenAi(Protocol):
    name = "openai"
    label = "OpenAI-compatible"
    base_path = "/v1"
    base_url_variable = "OPENAI_BASE_URL"
    key_variable = "OPENAI_API_KEY"

    def minimal_payload(self) -> dict[str, Any]:
        return {"messages": [{"role": "user", "content": "Hi"}], "max_completion_tokens": 16}

    def error_fields(self, kind: str, code: str, message: str) -> dict[str, Any]:
        return {"error": {"type": kind, "code": code, "message": message, "param": None}}


CHAT, RESPONSES, EMBEDDINGS = Chat(), Responses(), Embeddings()
OPENAI = OpenAi(CHAT, RESPONSES, EMBEDDINGS, Compaction())
