"""A request that has reached the gateway: its route, its key, and where it goes."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qs

from django.conf import settings
from django.db import Error as DatabaseError

from attempts.calls.destinations import Destination
from attempts.protocols import PROTOCOLS, Match, matches_of, protocol_of_sdk
from attempts.protocols.protocol import Protocol
from attempts.protocols.routes import REALTIME, Refused, Target
from costledger.db.transactions import in_thread
from costledger.errors import AccountingUnavailable, Forbidden, NotFound, Refusal, Unauthenticated
from costledger.http.bodies import BodyMemory, Receive, Scope, Send
from guilds.keys import looks_like_key
from guilds.providers import get_provider

# Where SDKs' paths start. Those that lead to no route get the gateway's explanation too.
PREFIXES = (
    *("/v1/", "/p/", "/v1beta/", "/v1beta1/", "/v1alpha/", "/v2/", "/openai/", "/model/"),
    *("/upload/", "/projects/", "/ws/", "/guardrail", "/async-invoke"),
)
MAX_PATH_LENGTH = 1000

_PROVIDER_PREFIX = re.compile(r"/p/([^/]+)(/.*)")
_KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key")
_SIGNED_WITH = re.compile(r"Credential=([^/]+)/")


@dataclass(slots=True)
class Incoming:
    scope: Scope
    receive: Receive
    send: Send
    headers: dict[str, str]
    arrived_at: float
    destination: Destination
    target: Target
    memory: BodyMemory

    @property
    def guild_id(self) -> str:
        return self.destination.journal.caller.guild_id

    @property
    def gateway_url(self) -> str:
        """The base that leads to this same provider."""
        origin = settings.PUBLIC_URL or f"{self.scope['scheme']}://{self.headers.get('host')}"
        return origin + _raw_path(self.scope).removesuffix(self.target.path)


def _raw_path(scope: Scope) -> str:
    return str(scope["raw_path"].decode("latin-1").partition("?")[0])


def provider_and_path(scope: Scope) -> tuple[str | None, str]:
    """With its escapes, because an ARN has escaped slashes."""
    path = _raw_path(scope)
    prefixed = _PROVIDER_PREFIX.fullmatch(path)
    return (prefixed[1], prefixed[2]) if prefixed else (None, path)


async def choose_protocol(
    provider: str | None, method: str, path: str, headers: dict[str, str]
) -> Protocol:
    """The one that has this path, or among several the provider's, or else the SDK's."""
    matches = _matches(path)
    having = [match.protocol for match in matches if method in match.route.methods]
    if having and having[0] is having[-1]:
        return having[0]
    likeliest = protocol_of_sdk(headers)
    try:
        likeliest = (
            PROTOCOLS[(await in_thread(get_provider, provider)).protocol] if provider else likeliest
        )
    except Refusal:
        pass  # Say nothing of providers until the key has been checked.
    except DatabaseError:
        raise AccountingUnavailable from None
    return likeliest if likeliest in having or not having else having[0]


def _matches(path: str) -> list[Match]:
    return matches_of(path) if len(path) <= MAX_PATH_LENGTH else []


def find_route(protocol: Protocol, method: str, path: str, headers: dict[str, str]) -> Match:
    if headers.get("upgrade", "").lower() == "websocket":
        raise Forbidden(REALTIME.reason, "route_refused")
    matches = [match for match in _matches(path) if match.protocol is protocol]
    if not matches:
        raise NotFound(
            f"The gateway does not know {method} {path[:200]}. It may be billed, so it was not sent.",
        )
    for match in matches:
        if method in match.route.methods.split():
            if isinstance(match.route.action, Refused):
                raise Forbidden(match.route.action.reason, "route_refused")
            return match
    allowed = " or ".join(sorted({each for m in matches for each in m.route.methods.split()}))
    raise Refusal("method_not_allowed", f"The gateway takes {allowed} at {path[:200]}.", 405)


def key_in(headers: dict[str, str], query: bytes) -> str:
    """Wherever an SDK puts it. One may send a token of its own beside it."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and looks_like_key(token := token.strip()):
        return token
    given = [*map(headers.get, _KEY_HEADERS), *parse_qs(query.decode("latin-1")).get("key", ())]
    if scheme.startswith("AWS4-"):
        given += _SIGNED_WITH.findall(token)
    for key in given:
        if key and looks_like_key(key):
            return key
    raise Unauthenticated
