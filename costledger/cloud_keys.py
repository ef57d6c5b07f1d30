"""Credentials that are more than a key: Google's service accounts, and AWS's key pairs."""

from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import msgspec

from costledger import wire
from costledger.errors import Invalid

if TYPE_CHECKING:
    from google.auth import jwt

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class ServiceAccount(msgspec.Struct, omit_defaults=True):
    """All that is kept of its file. The addresses in that are dropped, and so never called."""

    type: Literal["service_account"]
    project_id: Annotated[str, wire.matching("[a-z][a-z0-9.:-]{0,99}", "a project's id")]
    client_email: wire.ModelName
    private_key: Annotated[str, msgspec.Meta(max_length=4096)]
    private_key_id: wire.Label = ""


def is_service_account(secret: str) -> bool:
    return secret.startswith("{")


def clean_service_account(text: str) -> str:
    try:
        secret = msgspec.json.encode(wire.decode(text.encode(), ServiceAccount)).decode()
        signer_of(secret)
    except Invalid as refusal:
        raise Invalid(f"This is not a service account's key file. {refusal.detail}") from None
    except (ValueError, TypeError, AttributeError):
        raise Invalid("The service account's private key cannot be read.") from None
    return secret


@lru_cache(maxsize=1024)
def signer_of(secret: str) -> tuple["jwt.Credentials", str]:
    """And its project. It signs its own tokens, as Google's Vertex library does."""
    from google.auth import jwt  # Keeps an idle server small.

    account = msgspec.json.decode(secret)
    credentials = jwt.Credentials.from_service_account_info(
        account, audience=None, additional_claims={"scope": _SCOPE}
    )
    credentials.refresh(None)
    return credentials, account["project_id"]


class KeyPair(NamedTuple):
    access_key: str
    secret_key: str
    token: str | None = None


def key_pair_in(secret: str) -> KeyPair | None:
    """`ID:SECRET` or `ID:SECRET:SESSION_TOKEN`. A Bedrock API key has no colon."""
    parts = secret.split(":")
    if len(parts) == 1:
        return None
    if len(parts) > 3 or not all(parts):
        raise Invalid("Give a Bedrock API key, or an access key as ID:SECRET.")
    return KeyPair(*parts)
