"""Reads an SDK's request, as far as the ledger needs to."""

import re
import uuid
from typing import Any

from django.conf import settings

from attempts.dispatch.dispatcher import Call, Upstream
from attempts.intake.gateway.bodies import is_multipart, read_form
from attempts.protocols.base import Endpoint, Request
from attempts.protocols.routes import Target
from attempts.values.bounds import Bounds
from attempts.values.reservation import BoundedReservation
from costledger import wire
from costledger.errors import Invalid
from pricing.usage import service_tier_named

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
_LONG_CACHE = re.compile(rb'"ttl"\s*:\s*"\d+h"')
_AWS_ATTEMPT = re.compile(r"attempt=([1-9][0-9]{0,3})")


def read_call(
    endpoint: Endpoint,
    upstream: Upstream,
    headers: dict[str, str],
    target: Target,
    body: bytes,
    decoded: bytes | None = None,
) -> Call:
    target.base_url, target.only_max_tokens = upstream.base_url, upstream.quirks.only_max_tokens
    request = _read_request(endpoint, headers, target, body if decoded is None else decoded)
    request.min_audio_seconds = upstream.quirks.min_audio_seconds
    reservation = reservation_for(request.model, upstream, headers)
    reservation.analysis_kind = reservation.analysis_kind or request.analysis_kind
    bound(reservation, endpoint, request)
    if upstream.quirks.refuses_stream_options:
        request.asking_for_usage = None
    if request.asking_for_usage is not None:
        body = request.asking_for_usage
        target.headers.pop("content-encoding", None)
    return Call(endpoint, reservation, request, body, settings.CALL_DEADLINE_SECONDS)


def _read_request(
    endpoint: Endpoint, headers: dict[str, str], target: Target, body: bytes
) -> Request:
    if not (endpoint.takes_forms and is_multipart(headers)):
        return endpoint.read_request(body, target)
    form = read_form(headers, body)
    request = endpoint.read_request(
        form.part(endpoint.json_part) if endpoint.json_part else form.as_json(), target
    )
    request.uploads = form.files
    if endpoint.json_part:  # Its images need not be sent as files.
        request.uploads += [b""] * (len(form.fields) - 1)
    return request


def bound(reservation: BoundedReservation, endpoint: Endpoint, request: Request) -> None:
    """Say in the reservation the most that the request can use."""
    demand = endpoint.demand(request, settings.HOLD_INPUT_TOKENS)
    each = request.output_cap if demand.output_tokens is None else demand.output_tokens
    reservation.max_input_tokens = min(demand.input_tokens, wire.MAX_COUNT)
    reservation.max_output_tokens = (
        None if each is None else min(each * request.choices, wire.MAX_COUNT)
    )
    reservation.bounds = Bounds(
        units=demand.units,
        choices=request.choices,
        uncapped=request.choices if each is None else 0,
        takes_cap=bool(request.cap_field) and demand.output_tokens is None,
        misnamed_cap=request.output_cap if request.is_cap_misnamed else None,
        has_long_cache=b'"ttl"' in request.json and _LONG_CACHE.search(request.json) is not None,
        continues=demand.continues,
        thinking_budget=request.thinking_budget,
        largest_input=demand.input_tokens,
        service_tier=service_tier_named(str(request.service_tier or "")),
        fallbacks=request.fallbacks or (),
        bills_declined=request.bills_declined,
        helpers=demand.helpers,
    )


def reservation_for(model: str, upstream: Upstream, headers: dict[str, str]) -> BoundedReservation:
    fields: dict[str, Any] = {"id": uuid.uuid4(), "model": model, "retry": _retry(headers)}
    for name, value in headers.items():
        if not name.startswith(_OUR_PREFIX) or name == "x-costledger-guild":
            continue
        if (field := _TAGS.get(name.removeprefix(_OUR_PREFIX))) is None:
            raise Invalid(f"The header {name[:60]} is not known.")
        rule_ids = [rule.strip() for rule in value.split(",") if rule.strip()]
        fields[field] = rule_ids if field == "ruleIds" else value
    reservation: BoundedReservation = wire.convert(fields, BoundedReservation)
    reservation.provider = upstream.name
    return reservation


def _retry(headers: dict[str, str]) -> str | int:
    if "amz-sdk-request" in headers and (
        attempt := _AWS_ATTEMPT.search(headers["amz-sdk-request"])
    ):
        return int(attempt[1]) - 1
    return headers.get("x-stainless-retry-count") or headers.get("x-typesafe-retry-count") or 0
