"""What the sandbox says. Its answers have the right shape, and mean nothing."""

import zlib
from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec

OUTPUT_TOKENS = 20
PIXEL = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="

_serial = count(1)


def new_id(kind: str) -> str:
    return f"{kind}_{next(_serial):08}"


def usage_for(endpoint: str, input_tokens: int) -> dict[str, Any]:
    total = input_tokens + OUTPUT_TOKENS
    if endpoint in ("embeddings", "rerank"):
        return {"prompt_tokens": input_tokens, "total_tokens": input_tokens}
    if endpoint in ("transcription", "translation"):
        return {"type": "duration", "seconds": input_tokens // 8000 + 1}
    if endpoint in ("chat", "completions"):
        counts = {"prompt_tokens": input_tokens, "completion_tokens": OUTPUT_TOKENS}
    else:
        counts = {"input_tokens": input_tokens, "output_tokens": OUTPUT_TOKENS}
    return counts | {"total_tokens": total} if endpoint not in ("systemone", "messages") else counts


def _jev_answer(question: dict[str, Any], state: Any) -> dict[str, Any]:
    kind, criteria = question["type"], question.get("criteria") or ()
    if kind == "noul":
        return {"type": kind, "noul": zlib.crc32(msgspec.json.encode(state)) % 101 / 100}
    if kind == "box":
        box = {"top": 0.1, "bottom": 0.9, "left": 0.1, "right": 0.9}
        return {"type": kind, "box": box, "confidence": None}
    labels = list(criteria) if kind == "choice" else [str(n) for n in range(len(criteria))]
    odds = {label: float(label == labels[0]) for label in labels}
    answer = {"type": kind, "confidence": 1.0, "probabilities": odds}
    if kind == "choice":
        return answer | {"choice": labels[0]}
    return answer | {"score": 0.0, "legend": dict(zip(labels, criteria, strict=True))}


def whole(endpoint: str, request: dict[str, Any], usage: Any) -> dict[str, Any]:
    reply = {"model": request["model"], "usage": usage}
    if endpoint == "systemone":
        questions = request["questions"].items()
        return reply | {"answers": {n: _jev_answer(q, request["state"]) for n, q in questions}}
    if endpoint == "embeddings":
        vector = {"object": "embedding", "index": 0, "embedding": [0.6, 0.8]}
        return reply | {"object": "list", "data": [vector]}
    if endpoint == "rerank":
        return reply | {"results": [{"index": 0, "relevance_score": 0.5}]}
    if endpoint in ("images", "image_edits"):
        return reply | {"created": 0, "data": [{"b64_json": PIXEL}] * int(request.get("n") or 1)}
    if endpoint in ("transcription", "translation"):
        return {"text": "Hello.", "usage": usage}
    reply["id"] = new_id(endpoint)
    if endpoint == "completions":
        plain = {"index": 0, "text": "Hello.", "finish_reason": "stop"}
        return reply | {"object": "text_completion", "created": 0, "choices": [plain]}
    if endpoint == "chat":
        message = {"role": "assistant", "content": "Hello."}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return reply | {"object": "chat.completion", "created": 0, "choices": [choice]}
    message = {"type": "message", "role": "assistant"}
    if endpoint in ("responses", "compaction"):
        content = [{"type": "output_text", "text": "Hello.", "annotations": []}]
        output = [message | {"id": new_id("message"), "status": "completed", "content": content}]
        return reply | {
            "object": "response",
            "created_at": 0,
            "status": "completed",
            "output": output,
        }
    text = [{"type": "text", "text": "Hello."}]
    return reply | message | {"content": text, "stop_reason": "end_turn"}


def event(data: dict[str, Any]) -> bytes:
    name = b"event: %s\n" % data["type"].encode() if "type" in data else b""
    return name + b"data: " + msgspec.json.encode(data) + b"\n\n"


def stream(endpoint: str, request: dict[str, Any], usage: Any, chunks: int) -> Iterator[bytes]:
    return stream_of(whole(endpoint, request, usage), endpoint, request, chunks)


def stream_of(
    reply: dict[str, Any], endpoint: str, request: dict[str, Any], chunks: int
) -> Iterator[bytes]:
    usage = reply["usage"]
    if endpoint in ("images", "image_edits"):
        kind = "image_generation" if endpoint == "images" else "image_edit"
        yield event({"type": f"{kind}.completed", "b64_json": PIXEL, "usage": usage})
    elif endpoint == "transcription":
        yield from [event({"type": "transcript.text.delta", "delta": "word "})] * chunks
        yield event({"type": "transcript.text.done"} | reply)
    elif endpoint in ("chat", "completions"):
        chunk = reply | {"object": "chat.completion.chunk", "usage": None}
        choice = {"index": 0, "delta": {"content": "word "}, "text": "word ", "finish_reason": None}
        yield from [event(chunk | {"choices": [choice]})] * chunks
        yield event(chunk | {"choices": [choice | {"delta": {}, "finish_reason": "stop"}]})
        if (request.get("stream_options") or {}).get("include_usage"):
            yield event(chunk | {"choices": [], "usage": usage})
        yield b"data: [DONE]\n\n"
    elif endpoint == "responses":
        yield from _response_stream(reply, chunks)
    else:
        begun: dict[str, Any] = reply | {"content": [], "usage": usage | {"output_tokens": 1}}
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "word "}
        yield event({"type": "message_start", "message": begun})
        yield event({"type": "content_block_start", "index": 0, "content_block": block})
        yield from [event({"type": "content_block_delta", "index": 0, "delta": delta})] * chunks
        yield event({"type": "content_block_stop", "index": 0})
        final = {"output_tokens": usage["output_tokens"]}
        yield event({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": final})
        yield event({"type": "message_stop"})


def _response_stream(reply: dict[str, Any], chunks: int) -> Iterator[bytes]:
    """An SDK's helper takes a delta only for an item and a part that it has been told of."""
    [item] = reply["output"]
    begun: dict[str, Any] = reply | {"status": "in_progress", "output": [], "usage": None}
    place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
    part = item["content"][0] | {"text": ""}
    yield event({"type": "response.created", "response": begun})
    yield event({"type": "response.output_item.added", "item": item | {"content": []}} | place)
    yield event({"type": "response.content_part.added", "part": part} | place)
    yield from [event({"type": "response.output_text.delta", "delta": "word "} | place)] * chunks
    yield event({"type": "response.output_item.done", "item": item} | place)
    yield event({"type": "response.completed", "response": reply})


def models() -> dict[str, Any]:
    """`models` is for Jev and Gemini, and `data` for the rest."""
    named = {"name": "jev-latest", "description": "Sandbox", "release_date": "2026-01-01"}
    listed = {"id": "sandbox", "object": "model"}
    return {"object": "list", "data": [listed], "has_more": False, "models": [named]}
