"""The Gemini API, and Vertex AI."""

import re
from typing import Any
from urllib.parse import urlsplit

from attempts.protocols.anthropic.messages import Messages
from attempts.protocols.base import Request
from attempts.protocols.gemini.embeddings import Caching, Embedding, Prediction
from attempts.protocols.gemini.generation import Generation
from attempts.protocols.protocol import Outgoing, Protocol
from attempts.protocols.routes import HANDS_OUT_TOKEN, LISTS, PASSES, Route, Target
from attempts.values.completion import AUTHENTICATION_FAILED
from costledger import cloud_keys

_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    409: "FAILED_PRECONDITION",
    424: "INTERNAL",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_HOSTS_LOCATION = re.compile(r"([\w-]+)-aiplatform\.|aiplatform\.(\w+)\.rep\.")
_VERSION_AND_PROJECT = re.compile(r"(/v1\w*)(?:/projects/[^/]+/locations/[^/]+)?")


class Gemini(Protocol):
    name = "gemini"
    label = "Gemini and Vertex AI"
    mount = (
        r"(?:/upload)?(?:/v1(?:beta1?|alpha)?|(?=/projects/))"
        r"(?:/projects/(?P<project>[\w-][\w.:-]{0,99})/locations/(?P<location>[\w-]{1,40}))?"
        r"(?:/publishers/[\w-]{1,40})?"
    )
    usual_mount = "/v1beta"
    sdk_headers = ("x-goog-api-client", "x-goog-api-key")
    base_url_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variable = "GOOGLE_API_KEY"  # Its SDK takes this before GEMINI_API_KEY.

    def load(self, secret: str) -> None:
        if cloud_keys.is_service_account(secret):
            cloud_keys.signer_of(secret)

    def address(self, outgoing: Outgoing) -> None:
        if outgoing.path.startswith("/projects/"):  # Anthropic's SDK takes /v1 as part of the base.
            outgoing.path = f"/v1{outgoing.path}"

    def authenticate(self, outgoing: Outgoing, secret: str) -> None:
        if not cloud_keys.is_service_account(secret):
            outgoing.headers["x-goog-api-key"] = secret
            return
        signer, project = cloud_keys.signer_of(secret)
        if not signer.valid:
            signer.refresh(None)
        super().authenticate(outgoing, signer.token.decode())
        places = outgoing.target.places
        # An SDK with a key names no project. On a shared credential, the caller does not choose it.
        is_about_models = (
            outgoing.method == "GET" and "/publishers/" in outgoing.path
        )  # Of no project.
        if not is_about_models and ("project" not in places or outgoing.target.is_shared):
            location = places.get("location") or _location_of(outgoing.base_url)
            within = rf"\1/projects/{project}/locations/{location}"
            outgoing.path = _VERSION_AND_PROJECT.sub(within, outgoing.path, count=1)

    def sdk_settings(self, url: str, key: str, preset: str) -> dict[str, str]:
        if preset != "vertex":
            return super().sdk_settings(url, key, preset)
        return {
            "GOOGLE_VERTEX_BASE_URL": url,
            self.base_url_variable: url,  # Its SDK takes this unless the code says `vertexai=True`.
            self.key_variable: key,
            "GOOGLE_GENAI_USE_VERTEXAI": "true",
        }

    def minimal_request(self, model: str, preset: str) -> tuple[str, dict[str, Any]]:
        mount = "/v1beta1/publishers/google" if preset == "vertex" else self.usual_mount
        contents = [{"role": "user", "parts": [{"text": "Hi"}]}]
        body = {"contents": contents, "generationConfig": {"maxOutputTokens": 16}}
        return f"{mount}/models/{model.removeprefix('models/')}:generateContent", body

    def error_fields(self, status: int, code: str, message: str) -> dict[str, Any]:
        reason = {
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": code,
            "domain": "costledger",
        }
        name = _STATUSES.get(status, "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name, "details": [reason]}}

    def http_error(self, status: int, body: bytes) -> str:
        if status == 400 and b'"API_KEY_INVALID"' in body:
            return AUTHENTICATION_FAILED
        return super().http_error(status, body)


def _location_of(base_url: str) -> str:
    found = _HOSTS_LOCATION.match(urlsplit(base_url).hostname or "")
    return found[1] or found[2] if found else "global"


class VertexMessages(Messages):
    name = "vertex_messages"

    def read_request(self, json: bytes, target: Target) -> Request:
        request = super().read_request(json, target)
        location = target.places.get("location") or _location_of(target.base_url)
        request.region = "" if location == "global" else "regional"
        return request


GENERATION, _EMBEDDING, _CLAUDE = Generation(), Embedding(), VertexMessages()

GEMINI = Gemini(
    Route("POST", "/models/{model}:generateContent", GENERATION),
    Route("POST", "/models/{model}:streamGenerateContent", GENERATION),
    Route("POST", "/models/{model}:embedContent", _EMBEDDING),
    Route("POST", "/models/{model}:batchEmbedContents", _EMBEDDING),
    Route("POST", "/models/{model}:predict", Prediction()),
    Route("POST", "/models/count-tokens:rawPredict", PASSES),
    Route("POST", "/models/{model}:rawPredict", _CLAUDE),
    Route("POST", "/models/{model}:streamRawPredict", _CLAUDE),
    Route("POST", "/cachedContents", Caching()),
    Route("POST", "/models/{model}:countTokens", PASSES),
    Route("POST", "/models/{model}:computeTokens", PASSES),
    Route("GET", "/models", PASSES),
    Route("GET", "/models/{model}", PASSES),
    Route("GET", "/cachedContents", LISTS),
    Route("GET PATCH DELETE", "/cachedContents/{id}", PASSES),
    # A file's bytes go straight to Google, so we never learn its id.
    Route("GET POST", "/files", LISTS),
    Route("GET DELETE", "/files/{id}", PASSES),
    Route("GET", "/files/{id}:download", PASSES),
    Route("POST", "/auth_tokens", HANDS_OUT_TOKEN),
)
