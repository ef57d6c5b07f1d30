"""A provider's API: its routes, how it is told who calls, and the shape of its errors."""

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar

import msgspec

from attempts.protocols.base import Endpoint
from attempts.protocols.routes import Route, Target
from attempts.values.completion import AUTHENTICATION_FAILED, OUT_OF_CREDIT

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
class Outgoing:
    """A request on its way to a provider."""

    method: str
    base_url: str
    path: str
    target: Target
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)

    @property
    def url(self) -> str:
        return self.base_url + self.path + self.target.query


class Protocol:
    name: ClassVar[str]
    label: ClassVar[str]
    mount: ClassVar[str] = "/v1"  # A pattern for what comes before each route.
    usual_mount: ClassVar[str] = "/v1"
    sdk_headers: ClassVar[tuple[str, ...]] = ()  # Those that only its SDK sends.
    base_path: ClassVar[str] = ""  # The start of its paths that its SDK takes as part of the base.
    only_kind: ClassVar[str] = ""  # The endpoint of all its calls to a model, if there is one.
    default_model: ClassVar[str] = ""
    base_url_variable: ClassVar[str]  # Where its SDK looks for its two settings.
    key_variable: ClassVar[str]

    def __init__(self, *routes: Route) -> None:
        self.routes = routes
        actions = dict.fromkeys(route.action for route in routes)
        self.endpoints = [action for action in actions if isinstance(action, Endpoint)]

    def load(self, secret: str) -> None:
        """Do now, off the event loop, whatever is slow about a credential's first use."""

    def address(self, outgoing: Outgoing) -> None:
        outgoing.path = outgoing.path.removeprefix(self.base_path)

    def authenticate(self, outgoing: Outgoing, secret: str) -> None:
        outgoing.headers["authorization"] = f"Bearer {secret}"

    def sdk_settings(self, url: str, key: str, preset: str) -> dict[str, str]:
        return {self.base_url_variable: url + self.base_path, self.key_variable: key}

    def minimal_request(self, model: str, preset: str) -> tuple[str, dict[str, Any]]:
        """The path and body of the cheapest real call."""
        raise NotImplementedError

    def error_fields(self, status: int, code: str, message: str) -> dict[str, Any]:
        raise NotImplementedError

    def error_headers(self, status: int) -> dict[str, str]:
        return {}

    def error_body(self, status: int, code: str, message: str) -> bytes:
        """One of our own errors, in the shape that the protocol's SDK can read."""
        return msgspec.json.encode(self.error_fields(status, code, message))

    def http_error(self, status: int, body: bytes) -> str:
        """A short code of our own, because a provider's message can echo the request."""
        if status == 401:
            return AUTHENTICATION_FAILED
        if status == 402 or (status == 429 and _OUT_OF_CREDIT.search(body)):
            return OUT_OF_CREDIT
        return f"http_{status}"


def error_type(status: int) -> str:
    return _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
