"""What providers' requests and replies mean: bytes in, values out. Nothing here knows of Django."""

from attempts.protocols.anthropic import ANTHROPIC
from attempts.protocols.base import Protocol
from attempts.protocols.jev import JEV
from attempts.protocols.openai import OPENAI
from attempts.values.costs import Billing

PROTOCOLS = {protocol.name: protocol for protocol in (JEV, OPENAI, ANTHROPIC)}
ENDPOINTS = {each.path: each for protocol in PROTOCOLS.values() for each in protocol.endpoints}

_BILLING = {endpoint.name: endpoint.billing for endpoint in ENDPOINTS.values()}
_USUAL_BILLING = Billing()


def billing_of(endpoint_name: str) -> Billing:
    """A call that someone else made may name no endpoint."""
    return _BILLING.get(endpoint_name, _USUAL_BILLING)


def protocol_of_sdk(headers: dict[str, str]) -> Protocol:
    """For a path that several protocols serve."""
    return next((each for each in PROTOCOLS.values() if each.sdk_header in headers), OPENAI)
