"""Reads an SDK's request, as far as the ledger needs to."""

import uuid
from typing import Any

from django.conf import settings

from attempts.dispatch.dispatcher import Call, Upstream
from attempts.intake.gateway.bodies import decompress, read_multipart
from attempts.protocols.base import Endpoint, Request
from attempts.values.reservation import Reservation
from costledger import wire
from costledger.errors import Invalid
from costledger.http.bodies import BodyMemory, Receive, read_body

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


async def receive_call(
    endpoint: Endpoint,
    upstream: Upstream,
    headers: dict[str, str],
    forwarded: dict[str, str],
    receive: Receive,
    memory: BodyMemory,
) -> Call:
    """Every copy of the body that the call keeps is added to `memory`."""
    body = decoded = await read_body(receive, int(headers.get("content-length", 0)), memory)
    if (encoding := headers.get("content-encoding", "identity").lower()) != "identity":
        decoded = await decompress(body, encoding, memory)
    call = read_call(endpoint, upstream, headers, forwarded, body, decoded)
    if call.request.json is not decoded:
        memory.add(len(call.request.json))
    if call.body is not body:
        memory.add(len(call.body))
    return call


def read_call(
    endpoint: Endpoint,
    upstream: Upstream,
    headers: dict[str, str],
    forwarded: dict[str, str],
    body: bytes,
    decoded: bytes | None = None,
) -> Call:
    request = _read_request(endpoint, headers, body if decoded is None else decoded)
    reservation = _reservation(request.model, headers)
    reservation.provider = upstream.name
    reservation.analysis_kind = reservation.analysis_kind or request.analysis_kind
    reservation.max_input_tokens = endpoint.max_input_tokens(request, settings.HOLD_INPUT_TOKENS)
    reservation.max_output_tokens = _max_output_tokens(request)
    if upstream.refuses_stream_options:
        request.asking_for_usage = None
    if request.asking_for_usage is not None:
        body = request.asking_for_usage
        forwarded.pop("content-encoding", None)
    return Call(endpoint, reservation, request, body, settings.CALL_DEADLINE_SECONDS, forwarded)


def _read_request(endpoint: Endpoint, headers: dict[str, str], body: bytes) -> Request:
    json, attachments = body, 0
    content_type = headers.get("content-type", "")
    if endpoint.json_part and content_type.startswith("multipart/"):
        json, attachments = read_multipart(content_type, body, endpoint.json_part)
    request = endpoint.read_request(json)
    request.attachments = attachments
    return request


def _max_output_tokens(request: Request) -> int | None:
    if request.output_cap is None and request.choices == 1:
        return None
    each = settings.HOLD_OUTPUT_TOKENS if request.output_cap is None else request.output_cap
    return min(each * request.choices, wire.MAX_COUNT)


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
