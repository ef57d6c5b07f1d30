"""Which headers cross the gateway: all but those that it has a reason to stop."""

import re
from functools import lru_cache

from attempts.dispatch.transport import Response
from costledger.http.bodies import RawHeaders

_OF_THE_CONNECTION = r"""
    connection | keep-alive | te | trailer | transfer-encoding | upgrade | http2-settings | expect
    | content-length | proxy-.* | via | x-costledger-.*
"""
# By pattern, because every proxy and sign-in layer in front of us has names of its own.
_CREDENTIAL = re.compile(
    r"""
    .*(auth|cookie|api-?key|access-(key|token)|subscription-key).*
    | .*(secret|password|credential|jwt|assertion).*
    # Some keys and tokens open nothing: they mark a repeat, a page or a cache.
    | (?!.*(idempotency-|page-?token|(cache|affinity|routing)-key)).*(key|token|signature)
    | (.*-)?vk
    | .*cert(ificate)?(-.*)? | (.*-)?(ssl|m?tls)-.*
    | x-amzn-oidc-.* | x-ms-(client-principal|token).* | tailscale-.*
    """,
    re.VERBOSE,
)
_NEVER_SENT = re.compile(
    rf"""
    {_OF_THE_CONNECTION} | host | accept-encoding | content-(md5|digest)
    # Who the caller is.
    | (x-(.*-)?)?user(-?(name|id|groups))? | .*-claims?(-.*)? | .*email(-.*)?
    | from | origin | referer
    # Where the caller is.
    | .*(forward|remote|geoip).* | .*(-addr|-ip|ipcountry|-ipv6)(-.*)? | .*address
    | (.*(client|real|user))?ip | x-(nf-)?geo(-.*)? | x-akamai-.*
    | x-real-.* | x-original-.* | cf-.* | cloudfront-.* | fly-.* | fastly-.* | x-envoy-.*
    | x-appengine-.* | x-azure-socketip
    # These would turn the call into another, which nothing meters.
    | x-(http-)?method(-override)? | x-rewrite-url
    """,
    re.VERBOSE,
)
# They choose, or name, the account that is billed.
_OF_THE_ACCOUNT = re.compile(
    r"""
    (.*-)?(org|organi[sz]ation|project|workspace|account|tenant|team|entity|subscription|bill|billing)
    (id|identifier)?(-.*)?
    """,
    re.VERBOSE,
)
# They choose where a router sends the call, and so whose account pays.
_OF_THE_ROUTE = re.compile(r"(.*-)?(provider|config|custom-host|base-url|api-base|target-url)")
# Not `location`, which an SDK would follow past the ledger, and nothing that a browser would
# take for a rule of our own site.
_NEVER_RETURNED = re.compile(
    rf"""
    {_OF_THE_CONNECTION} | content-encoding | date | server | location | refresh | alt-svc
    | set-cookie.* | www-authenticate | access-control-.* | strict-transport-security
    | clear-site-data | nel | report-to | reporting-endpoints | cache-control | x-accel-.*
    | x-sendfile
    """,
    re.VERBOSE,
)


def read_headers(raw: RawHeaders) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw:
        name, value = raw_name.decode(), raw_value.decode(errors="surrogateescape")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def is_withheld(name: str, on_shared_credential: bool) -> bool:
    """Whether it names a credential, or a choice that is not the caller's to make."""
    name = name.lower().replace("_", "-")
    chooses_account = _OF_THE_ACCOUNT.fullmatch(name) or _OF_THE_ROUTE.fullmatch(name)
    return bool(_CREDENTIAL.fullmatch(name) or (on_shared_credential and chooses_account))


@lru_cache(maxsize=1024)
def _is_sent(name: str, on_shared_credential: bool) -> bool:
    name = name.replace("_", "-")
    return not (_NEVER_SENT.fullmatch(name) or is_withheld(name, on_shared_credential))


@lru_cache(maxsize=1024)
def _is_returned(raw_name: bytes, on_shared_credential: bool) -> bool:
    name = raw_name.decode("latin-1").lower()
    names_the_account = on_shared_credential and _OF_THE_ACCOUNT.fullmatch(name)
    return not (_NEVER_RETURNED.fullmatch(name) or names_the_account)


def for_provider(headers: dict[str, str], key: str, on_shared_credential: bool) -> dict[str, str]:
    """Nor does the caller's key go, under whatever name."""
    for_this_hop = headers.get("connection", "").lower().replace(" ", "").split(",")
    return {
        name: value
        for name, value in headers.items()
        if _is_sent(name, on_shared_credential)
        and name not in for_this_hop
        and key not in value
        and value.replace("\t", " ").isprintable()
    }


def for_caller(response: Response, on_shared_credential: bool) -> RawHeaders:
    return [
        (name.lower(), value)
        for name, value in response.raw_headers
        if _is_returned(name, on_shared_credential)
    ]
