"""A receipt and a proof as JSON, and how they are hashed and signed."""

from datetime import date
from hashlib import sha256
from typing import Annotated, Any, Literal

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from attempts.hosting.settings import ReceiptTerms
from costledger import keyring, wire
from costledger.wire import Body
from reports.receipts import merkle
from reports.receipts.statement import Leaf, Totals

Hash = Annotated[str, wire.matching("[0-9a-f]{64}", "64 hexadecimal digits")]

_canonical = msgspec.json.Encoder(order="sorted")


class Receipt(Body, kw_only=True):
    version: Literal[1] = 1
    guild: str
    key: str | None
    day: date
    simulated: bool
    currency: str
    terms: ReceiptTerms
    totals: Totals
    leaves: int
    root: Hash
    previous: Hash | None
    public_key: Hash
    signature: str = ""

    def signed_bytes(self) -> bytes:
        fields: dict[str, Any] = msgspec.to_builtins(self)
        del fields["signature"]
        return _canonical.encode(fields)

    def digest(self) -> str:
        return sha256(self.signed_bytes()).hexdigest()


class Proof(Body):
    leaf: Leaf
    index: int
    leaves: int
    path: list[Hash]


def canonical(leaf: Leaf) -> bytes:
    """Sorted keys, no spaces, UTF-8. Through plain values, so that `kind` is sorted too."""
    return _canonical.encode(msgspec.to_builtins(leaf))


def hash_of(leaf: Leaf) -> bytes:
    return merkle.leaf_hash(canonical(leaf))


def signing_key() -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(keyring.derive(keyring.key("signing"), "receipts"))


def public_key() -> str:
    return signing_key().public_key().public_bytes_raw().hex()
