"""Which of a query's parameters cross the gateway."""

import re
from urllib.parse import unquote

from attempts.intake.gateway.headers import is_withheld
from costledger.errors import Invalid

_QUERY = re.compile(rb"[\w.~%=&+,:*/@\[\]-]{0,2000}")


def query_for_provider(query: bytes, key: str, on_shared_credential: bool) -> str:
    """With its question mark. The caller's key does not go, under whatever name."""
    if not query:
        return ""
    if not _QUERY.fullmatch(query):
        raise Invalid("The query string is too long, or is not percent-encoded.")
    passed = [
        parameter
        for parameter in query.decode().split("&")
        if key not in unquote(parameter)
        and not is_withheld(unquote(parameter.partition("=")[0]), on_shared_credential)
    ]
    return f"?{'&'.join(passed)}" if passed else ""
