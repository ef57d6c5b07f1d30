"""What a protocol's module defines: the protocol, its endpoints, and a reader of each one's replies."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import msgspec

from attempts.protocols import bounds
from attempts.protocols.decoding import dig, members_of, model_name, value_of
from attempts.protocols.meter import Meter
from attempts.protocols.placeholders import forget_placeholders
from attempts.values.completion import AUTHENTICATION_FAILED, OUT_OF_CREDIT, Completion, Ending
from attempts.values.costs import Billing
from attempts.values.gaps import Gap
from attempts.values.reservation import AnalysisKind

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    424: "api_error",
}
# What the body of a 429 holds when waiting will not help.
_OUT_OF_CREDIT = re.compile(
    b"insufficient_quota|credit_balance_exhausted|_spend_limit_exceeded"
    b"|organization_usage_limit_exceeded|enforced_spend_limit_reached"
)


@dataclass(slots=True)
class Request:
    """What the ledger and the reader of the reply need to know of a request."""

    model: str
    json: bytes = field(repr=False)
    is_stream: bool = False
    output_cap: int | None = None  # For each choice.
    choices: int = 1
    attachments: int = 0
    analysis_kind: AnalysisKind | None = None
    fallbacks: tuple[str, ...] | None = None  # As on a `Completion`.
    # What it asks for, in case the reply does not say.
    service_tier: Any = None
    region: Any = None
    completion_window: Any = None
    asks_for_search: bool = False  # Which the provider bills once for the call.
    allows_search: bool = False  # Which the provider may bill, at a price that varies.
    # The body to send instead, which asks for a usage event that the caller does not expect.
    asking_for_usage: bytes | None = field(default=None, repr=False)
    is_valid_answer: Callable[[Any], bool] | None = None

    def tools(self) -> list[Any]:
        """Decoded only when asked for, because few replies depend on them."""
        tools = value_of((members_of(self.json) or {}).get("tools", b"null"))
        return tools if type(tools) is list else []


class ReplyReader:
    """Gathers what one reply says, from its whole body or from each event of its stream."""

    may_send_placeholders: ClassVar[bool] = True

    def __init__(self, request: Request) -> None:
        self.request = request
        self.served_model: Any = None
        self.ended = False  # The stream's last event has arrived.
        self.failed = False

    def read_whole(self, body: bytes) -> str:
        """Return the code of what is wrong with the answer, if anything."""
        raise NotImplementedError

    def read_event(self, data: bytes) -> bool:
        """Return whether the client should get this event."""
        return True

    def is_whole(self, was_interrupted: bool) -> bool:
        """Whether the events so far make a whole stream."""
        return self.ended

    def meter(self) -> Meter:
        raise NotImplementedError

    def completion(self, outcome: Ending, error: str = "", *gaps: Gap) -> Completion:
        """Of a call that the provider took on."""
        meter = self.meter()
        if self.may_send_placeholders:
            forget_placeholders(meter, succeeded=outcome == "success")
        if self.request.allows_search and meter.has_work and "webSearches" not in meter.counts:
            meter.gaps.append(Gap.SEARCH_COUNT)
        meter.gaps[:0] = gaps  # First, because only so many are kept and holds depend on these.
        return self._completion(meter, outcome, error)

    def rejection(self, error: str) -> Completion:
        """Of a call that got an HTTP error, for which a count of zero is true."""
        return self._completion(self.meter(), "failure", error)

    def _completion(self, meter: Meter, outcome: Ending, error: str) -> Completion:
        served = meter.served_model or model_name(self.served_model)
        return meter.completion(outcome, error, served, self.request.fallbacks)


class Endpoint:
    name: ClassVar[str]  # Stored on attempts.
    path: ClassVar[str]
    reader: ClassVar[type[ReplyReader]]
    billing: ClassVar[Billing] = Billing()
    json_part: ClassVar[str] = ""  # If it takes multipart bodies, the part that holds the JSON.
    can_refer_elsewhere: ClassVar[bool] = True
    protocol: "Protocol"

    def read_request(self, json: bytes) -> Request:
        raise NotImplementedError

    def max_input_tokens(self, request: Request, if_unknown: int) -> int:
        """`if_unknown` stands for content that the provider fetches or already holds."""
        is_open_ended = self.can_refer_elsewhere and bounds.refers_elsewhere(request.json)
        own = bounds.max_input_tokens(request.json, request.attachments)
        return own + if_unknown if is_open_ended else own

    def error_event(self, code: str, message: str) -> bytes:
        """An event on which the protocol's SDK raises."""
        return b"event: error\ndata: %b\n\n" % self.protocol.error_body(500, code, message)


class Protocol:
    name: ClassVar[str]
    label: ClassVar[str]
    sdk_header: ClassVar[str] = ""  # One that only its SDK sends.
    base_path: ClassVar[str] = ""  # The start of its paths that its SDK takes as part of the base.
    default_model: ClassVar[str] = ""
    base_url_variable: ClassVar[str]  # Where its SDK looks for its two settings.
    key_variable: ClassVar[str]

    def __init__(self, *endpoints: Endpoint) -> None:
        self.endpoints = endpoints
        for endpoint in endpoints:
            endpoint.protocol = self

    def url(self, base_url: str, path: str) -> str:
        return base_url + path.removeprefix(self.base_path)

    def authenticate(self, headers: dict[str, str], secret: str, caller_used_bearer: bool) -> None:
        headers["authorization"] = f"Bearer {secret}"

    def minimal_payload(self) -> dict[str, Any]:
        """The cheapest real request to its first endpoint, but for the model."""
        raise NotImplementedError

    def error_fields(self, kind: str, code: str, message: str) -> dict[str, Any]:
        raise NotImplementedError

    def error_body(self, status: int, code: str, message: str) -> bytes:
        """One of our own errors, in the shape that the protocol's SDK can read."""
        kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return msgspec.json.encode(self.error_fields(kind, code, message))

    def http_error(self, status: int, body: bytes) -> str:
        """A short code of our own, because a provider's message can echo the request."""
        if status == 401:
            return AUTHENTICATION_FAILED
        if status == 402 or (status == 429 and _OUT_OF_CREDIT.search(body)):
            return OUT_OF_CREDIT
        return f"http_{status}"


def positive(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None


def fallbacks_in(*choices: Any) -> tuple[str, ...] | None:
    """The models named in a request's lists of fallbacks, or None if it has no such list."""
    if not any(choices):
        return None
    listed = (each for choice in choices if type(choice) is list for each in choice)
    names = (model_name(each.get("model") if type(each) is dict else each) for each in listed)
    return tuple(filter(None, names))


def routes_to_search(model: str, plugins: Any) -> bool:
    """OpenRouter's two ways to add a web search to any model."""
    if model.endswith(":online"):
        return True
    return type(plugins) is list and any(
        dig(plugin, "id") == "web" and plugin.get("enabled") is not False for plugin in plugins
    )
