"""A provider's address and key, as an operator gives them."""

from typing import Annotated

import httpx

from costledger import wire
from costledger.errors import Invalid

Secret = Annotated[str, wire.matching("[!-~]{1,4096}", "up to 4,096 visible ASCII characters")]


def clean_base_url(text: str) -> str:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise Invalid(f"The base URL is not valid: {error}") from None
    if url.scheme not in ("http", "https") or not url.host or len(str(url)) > 500:
        raise Invalid("The base URL must start with https:// or http://, and name a host.")
    if url.userinfo or url.query or url.fragment:
        raise Invalid("The base URL must hold no password, query or fragment.")
    return str(url).rstrip("/")
