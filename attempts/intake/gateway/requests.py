"""Reads an SDK's request, as far as the ledger needs to."""

import io
import sys
import uuid
from functools import partial
from typing import Any

import msgspec
from django.conf import settings
from django.core.exceptions import SuspiciousOperation
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http.multipartparser import MultiPartParser, MultiPartParserError

from attempts.dispatch.dispatcher import Call
from attempts.protocols import bounds, jev
from attempts.protocols.endpoints import CHAT, EMBEDDINGS, MESSAGES, RESPONSES, SYSTEM_ONE, Endpoint
from attempts.protocols.replies import fields_of, value_of
from attempts.values.reservation import Reservation
from costledger import wire
from costledger.errors import Invalid, TooLarge
from costledger.http.bodies import MAX_REQUEST_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_OUR_PREFIX = "x-costledger-"
_TAGS = {
    "correlation-id": "correlationId",
    "purpose": "purpose",
    "mode": "mode",
    "verification": "verification",
    "rule-ids": "ruleIds",
    "analysis-kind": "analysisKind",
    "task": "task",
    "role": "role",
    "scan-id": "scanId",
}
_FORWARDED = (
    *("content-type", "content-encoding", "accept", "user-agent", "http-referer", "x-title"),
    *("anthropic-version", "anthropic-beta", "openai-beta"),
)
_FORWARDED_PREFIXES = ("typesafe-", "x-typesafe-", "x-stainless-")
# These choose who is billed, so they do not go with the operator's credential.
_ACCOUNT_HEADERS = ("openai-organization", "openai-project")


_CAP_FIELDS = {
    CHAT: ("max_tokens", "max_completion_tokens"),
    RESPONSES: ("max_output_tokens",),
    MESSAGES: ("max_tokens",),
}


class _Envelope(msgspec.Struct):
    model: wire.ModelName
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    questions: msgspec.Raw = msgspec.Raw(b"null")
    assets: dict[str, msgspec.Raw] | None = None
    n: Any = None
    max_tokens: Any = None
    max_completion_tokens: Any = None
    max_output_tokens: Any = None

    def output_cap(self, endpoint: Endpoint) -> int | None:
        given = [getattr(self, field) for field in _CAP_FIELDS.get(endpoint, ())]
        caps = [cap for cap in given if type(cap) is int and cap > 0]
        choices = self.n if type(self.n) is int and self.n > 1 else 1
        if not caps and choices == 1:
            return None
        return min(max(caps, default=settings.HOLD_OUTPUT_TOKENS) * choices, wire.MAX_COUNT)


def forwarded_headers(headers: dict[str, str], operator_paid: bool) -> dict[str, str]:
    """Named headers only, so that neither the guild's key nor our own can reach the provider."""
    names = _FORWARDED if operator_paid else _FORWARDED + _ACCOUNT_HEADERS
    forwarded = {
        name: value
        for name, value in headers.items()
        if (name in names or name.startswith(_FORWARDED_PREFIXES)) and value.isascii()
    }
    if "authorization" in headers:
        forwarded["authorization"] = ""  # The credential takes its place.
    return forwarded


def read_call(
    endpoint: Endpoint,
    provider: str,
    headers: dict[str, str],
    forwarded: dict[str, str],
    body: bytes,
) -> Call:
    json_body, attached_images = _decompress(headers, body), 0
    if endpoint is SYSTEM_ONE and headers.get("content-type", "").startswith("multipart/"):
        json_body, attached_images = _read_multipart(headers["content-type"], json_body)
    envelope = wire.decode(json_body, _Envelope)

    reservation = _reservation(envelope.model, headers)
    reservation.provider = provider
    reservation.max_input_tokens = bounds.max_input_tokens(json_body, attached_images)
    if endpoint is not SYSTEM_ONE and bounds.refers_elsewhere(json_body):
        reservation.max_input_tokens += settings.HOLD_INPUT_TOKENS
    reservation.max_output_tokens = 0 if endpoint is EMBEDDINGS else envelope.output_cap(endpoint)
    call = Call(endpoint, reservation, body, settings.CALL_DEADLINE_SECONDS, forwarded)

    if endpoint is SYSTEM_ONE:
        call.is_valid = partial(jev.answers_are_valid, value_of(envelope.questions))
        if reservation.analysis_kind is None:
            reservation.analysis_kind = "image" if envelope.assets else "text"
    options = envelope.stream_options or {}
    if endpoint is CHAT and envelope.stream and options.get("include_usage") is not True:
        asking = {"stream_options": options | {"include_usage": True}}
        call.body, call.hide_usage = msgspec.json.encode(fields_of(json_body) | asking), True
        forwarded.pop("content-encoding", None)
    return call


def _reservation(model: str, headers: dict[str, str]) -> Reservation:
    retry = headers.get("x-stainless-retry-count") or headers.get("x-typesafe-retry-count")
    fields: dict[str, Any] = {"id": uuid.uuid4(), "model": model, "retry": retry or 0}
    for name, value in headers.items():
        if not name.startswith(_OUR_PREFIX) or name == "x-costledger-guild":
            continue
        if (field := _TAGS.get(name.removeprefix(_OUR_PREFIX))) is None:
            raise Invalid(f"The header {name[:60]} is not known.")
        rule_ids = [rule.strip() for rule in value.split(",") if rule.strip()]
        fields[field] = rule_ids if field == "ruleIds" else value
    return wire.convert(fields, Reservation)


def _decompress(headers: dict[str, str], body: bytes) -> bytes:
    encoding = headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return body
    if encoding != "zstd":
        raise Invalid("Content-Encoding must be zstd, or absent.", "unsupported_encoding")
    try:
        decoded = zstd.ZstdFile(io.BytesIO(body)).read(MAX_REQUEST_BYTES + 1)
    except (zstd.ZstdError, EOFError):
        raise Invalid("The body is not valid zstd.") from None
    if len(decoded) > MAX_REQUEST_BYTES:
        raise TooLarge("The decoded body", MAX_REQUEST_BYTES)
    return decoded


def _read_multipart(content_type: str, body: bytes) -> tuple[bytes, int]:
    """The JSON in the part named `request`, and the number of other parts."""
    meta = {"CONTENT_TYPE": content_type, "CONTENT_LENGTH": len(body)}
    try:
        parser = MultiPartParser(meta, io.BytesIO(body), [MemoryFileUploadHandler()])
        fields, files = parser.parse()
    except (MultiPartParserError, SuspiciousOperation, LookupError, ValueError) as error:
        raise Invalid(f"The multipart body is not valid: {str(error)[:100]}") from None
    if "request" not in fields:
        raise Invalid("The multipart body has no part named `request`.")
    return str(fields["request"]).encode(), len(fields) + len(files) - 1
