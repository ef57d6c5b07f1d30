"""What providers' requests and replies mean: bytes in, values out. Nothing here knows of Django."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from attempts.protocols.anthropic import ANTHROPIC
from attempts.protocols.azure import AZURE
from attempts.protocols.bedrock import BEDROCK
from attempts.protocols.gemini import GEMINI
from attempts.protocols.jev import JEV
from attempts.protocols.openai import OPENAI
from attempts.protocols.protocol import Protocol
from attempts.protocols.routes import Route, pattern_of
from attempts.values.costs import Billing

PROTOCOLS = {each.name: each for each in (JEV, OPENAI, ANTHROPIC, GEMINI, AZURE, BEDROCK)}
ENDPOINTS = {each.name: each for protocol in PROTOCOLS.values() for each in protocol.endpoints}

_MOUNTS = {
    each: re.compile(f"{pattern_of(each.mount)}(?=/)", re.ASCII) for each in PROTOCOLS.values()
}
_USUAL_BILLING = Billing()


class Match(NamedTuple):
    protocol: Protocol
    route: Route
    places: dict[str, str]


@lru_cache(maxsize=2048)
def matches_of(path: str) -> list[Match]:
    """Every route at this path, which is as it came, with its escapes."""
    found = []
    for protocol, mount in _MOUNTS.items():
        for route in protocol.routes if (mounted := mount.match(path)) else ():
            if mounted and (rest := route.pattern.fullmatch(path, mounted.end())):
                places = mounted.groupdict() | rest.groupdict()
                decoded = {name: unquote(value) for name, value in places.items() if value}
                found.append(Match(protocol, route, decoded))
    return found


def billing_of(endpoint_name: str) -> Billing:
    """A call that someone else made may name no endpoint."""
    endpoint = ENDPOINTS.get(endpoint_name)
    return endpoint.billing if endpoint else _USUAL_BILLING


def protocol_of_sdk(headers: dict[str, str]) -> Protocol:
    """For a path that several protocols serve, or none."""
    theirs = (
        each for each in PROTOCOLS.values() if not headers.keys().isdisjoint(each.sdk_headers)
    )
    return next(theirs, OPENAI)
