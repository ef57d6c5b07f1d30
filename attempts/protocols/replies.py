"""Turns a provider's whole reply into a completion: the usage first, then the verdict."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Raw

from attempts.protocols.endpoints import JEV, RESPONSES, Endpoint
from attempts.protocols.usage import STANDARD_TIERS, Metered
from attempts.values.completion import Completion
from costledger.wire import leniently

AUTHENTICATION_FAILED = "authentication_failed"
OUT_OF_CREDIT = "out_of_credit"

Fields = dict[str, Raw]

_OUT_OF_CREDIT_MARKS = (
    b"insufficient_quota",
    b"credit_balance_exhausted",
    b"_spend_limit_exceeded",
    b"organization_usage_limit_exceeded",
    b"enforced_spend_limit_reached",
)
_BILLED_TOOLS = {
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
}
_split = msgspec.json.Decoder(Fields)
# With a hook, a number too large for a float spoils only itself.
_loose = msgspec.json.Decoder(float_hook=float)


def fields_of(body: bytes | Raw | None) -> Fields:
    """An object's members, each still undecoded, so a fault in one cannot hide the usage."""
    try:
        return leniently(_split.decode, body) if body else {}
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return {}


def value_of(raw: Raw | None) -> Any:
    try:
        return None if raw is None else _loose.decode(raw)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return None


def served_model(fields: Fields) -> str:
    name = value_of(fields.get("model"))
    return name if type(name) is str and len(name) <= 200 and name.isprintable() else ""


def has_special_tier(fields: Fields) -> bool:
    """Flex and priority service have prices of their own."""
    return value_of(fields.get("service_tier")) not in STANDARD_TIERS


def meter(endpoint: Endpoint, fields: Fields) -> Metered:
    usage, beyond = endpoint.read_usage(value_of(fields.get("usage")))
    beyond |= has_special_tier(fields)
    if endpoint is RESPONSES and type(output := value_of(fields.get("output"))) is list:
        beyond |= any(type(i) is dict and str(i.get("type")) in _BILLED_TOOLS for i in output)
    return Metered(usage, beyond)


def complete(
    endpoint: Endpoint, status: int, body: bytes, is_valid: Callable[[Any], bool] | None = None
) -> Completion:
    fields = fields_of(body)
    usage, beyond = meter(endpoint, fields)
    answer = fields.get(endpoint.answer_field)
    if not 200 <= status < 300:
        error = _http_error(endpoint, status, body)
    elif value_of(fields.get("error")):
        error = "provider_error"
    elif answer is None or memoryview(answer)[:1] not in (b"[", b"{"):
        error = "invalid_response"
    else:
        error = "invalid_answer" if is_valid and not is_valid(value_of(answer)) else ""
    return Completion("failure" if error else "success", error, usage, served_model(fields), beyond)


def _http_error(endpoint: Endpoint, status: int, body: bytes) -> str:
    """A short code of our own. A provider's message can echo the request."""
    jev_without_key = endpoint.protocol == JEV and b'"authentication_error"' in body
    if status == 401 or (status == 403 and jev_without_key):
        return AUTHENTICATION_FAILED
    if status == 402 or (status == 429 and any(mark in body for mark in _OUT_OF_CREDIT_MARKS)):
        return OUT_OF_CREDIT
    return f"http_{status}"
