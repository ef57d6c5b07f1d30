"""Reads replies as the gateway would, with no server."""

import json

from attempts.protocols import PROTOCOLS
from attempts.protocols.routes import Target
from attempts.protocols.streams import EventStream, read_reply
from attempts.sandbox.answers import event

DONE = b"data: [DONE]\n\n"
ANSWER_FIELDS = {
    "systemone": "answers",
    "chat": "choices",
    "responses": "output",
    "compaction": "output",
    "embeddings": "data",
    "messages": "content",
    "completions": "choices",
    "images": "data",
    "rerank": "results",
    "transcription": "words",
    "converse": "output",
    "generate": "candidates",
}


def target(model="m"):
    return Target(places={"model": model}, is_shared=True)


def request_to(endpoint, **fields):
    request = endpoint.read_request(
        json.dumps({"model": "m"} | fields).encode(), target(fields.get("model", "m"))
    )
    request.is_valid_answer = None
    return request


def complete(endpoint, usage, status=200, asked=None, **fields):
    usage_field = "usageMetadata" if endpoint.name == "generate" else "usage"
    body = {ANSWER_FIELDS[endpoint.name]: [], usage_field: usage} | fields
    request = request_to(endpoint, **asked or {})
    return read_whole(endpoint, request, status, json.dumps(body).encode())


def read_whole(endpoint, request, status, body):
    protocol = next(each for each in PROTOCOLS.values() if endpoint in each.endpoints)
    error = "" if status == 200 else protocol.http_error(status, body)
    return read_reply(endpoint, request, body, http_error=error)


def wire_form(pieces):
    return b"".join(piece if isinstance(piece, bytes) else event(piece) for piece in pieces)


def stream_of(endpoint, **asked):
    return EventStream(endpoint.reader(request_to(endpoint, **asked)))


def streamed(endpoint, *pieces, **asked):
    stream = stream_of(endpoint, **asked)
    stream.feed(wire_form(pieces))
    stream.close()
    return stream.completion()
