"""What the sandbox says as Google, and as Bedrock."""

import base64
from collections.abc import Iterator
from typing import Any

import msgspec
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from attempts.protocols.bedrock.frames import frame
from attempts.sandbox import answers
from attempts.sandbox.answers import OUTPUT_TOKENS
from costledger.cloud_keys import ServiceAccount

ENDPOINTS = ("generate", "embed", "predict", "cache", "converse", "invoke")


def usage_for(endpoint: str, input_tokens: int) -> dict[str, Any]:
    total = input_tokens + OUTPUT_TOKENS
    if endpoint == "converse":
        return {"inputTokens": input_tokens, "outputTokens": OUTPUT_TOKENS, "totalTokens": total}
    if endpoint == "invoke":
        return answers.usage_for("messages", input_tokens)
    if endpoint == "generate":
        return {
            "promptTokenCount": input_tokens,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": total,
        }
    return {"totalTokenCount" if endpoint == "cache" else "promptTokenCount": input_tokens}


def whole(endpoint: str, request: dict[str, Any], usage: Any) -> dict[str, Any]:
    vector = {"values": [0.6, 0.8]}
    if endpoint == "generate":
        return _generated(request, "Hello.", usage, finishReason="STOP")
    if endpoint == "embed":
        return {"embeddings": [vector], "embedding": vector, "usageMetadata": usage}
    if endpoint == "predict":
        statistics = {"token_count": usage["promptTokenCount"], "truncated": False}
        return {"predictions": [{"embeddings": vector | {"statistics": statistics}}]}
    if endpoint == "cache":
        return {"name": f"cachedContents/{answers.new_id('cache')}", "usageMetadata": usage}
    if endpoint == "invoke":
        return answers.whole("messages", request, usage)
    message = {"role": "assistant", "content": [{"text": "Hello."}]}
    return {
        "output": {"message": message},
        "stopReason": "end_turn",
        "usage": usage,
        "metrics": {"latencyMs": 1},
    }


def _generated(request: dict[str, Any], text: str, usage: Any, **ending: str) -> dict[str, Any]:
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, **ending}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": request["model"]}


def google_stream(
    request: dict[str, Any], usage: Any, chunks: int, as_events: bool
) -> Iterator[bytes]:
    so_far = {"promptTokenCount": usage["promptTokenCount"]}
    word = msgspec.json.encode(_generated(request, "word ", so_far))
    last = msgspec.json.encode(_generated(request, "", usage, finishReason="STOP"))
    if as_events:
        return (b"data: %b\r\n\r\n" % each for each in [*[word] * chunks, last])
    return iter([b"[", *[word + b",\r\n"] * chunks, last, b"]"])


def bedrock_event(kind: str, payload: Any) -> bytes:
    headers = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    return frame(headers, msgspec.json.encode(payload))


def bedrock_stream(
    endpoint: str, request: dict[str, Any], usage: Any, chunks: int
) -> Iterator[bytes]:
    if endpoint == "invoke":
        for event in answers.stream("messages", request, usage, chunks):
            native = event.partition(b"data: ")[2].strip()
            yield bedrock_event("chunk", {"bytes": base64.b64encode(native).decode()})
        return
    word = {"contentBlockIndex": 0, "delta": {"text": "word "}}
    yield bedrock_event("messageStart", {"role": "assistant"})
    yield from [bedrock_event("contentBlockDelta", word)] * chunks
    yield bedrock_event("contentBlockStop", {"contentBlockIndex": 0})
    yield bedrock_event("messageStop", {"stopReason": "end_turn"})
    yield bedrock_event("metadata", {"usage": usage, "metrics": {"latencyMs": 1}})


def service_account() -> str:
    """A key file that Google does not know, and the sandbox takes."""
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    account = ServiceAccount("service_account", "sandbox", "bot@sandbox.invalid", pem.decode(), "1")
    return msgspec.json.format(msgspec.json.encode(account)).decode()
