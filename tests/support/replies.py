"""Reads replies as the gateway would, with no server."""

import json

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
}


def request_to(endpoint, **fields):
    request = endpoint.read_request(json.dumps({"model": "m"} | fields).encode())
    request.is_valid_answer = None
    return request


def complete(endpoint, usage, status=200, asked=None, **fields):
    body = {ANSWER_FIELDS[endpoint.name]: [], "usage": usage} | fields
    request = request_to(endpoint, **asked or {})
    return read_reply(endpoint, request, status, json.dumps(body).encode())


def wire_form(pieces):
    return b"".join(piece if isinstance(piece, bytes) else event(piece) for piece in pieces)


def stream_of(endpoint, **asked):
    return EventStream(endpoint.reader(request_to(endpoint, **asked)))


def streamed(endpoint, *pieces, **asked):
    stream = stream_of(endpoint, **asked)
    stream.feed(wire_form(pieces))
    stream.close()
    return stream.completion()
