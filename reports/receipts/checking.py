"""Offline checks of a receipt. Each says whether it holds."""

from collections.abc import Iterable

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from reports.receipts import documents, merkle
from reports.receipts.documents import Proof, Receipt
from reports.receipts.statement import Leaf, Statement, fee_micros


def is_signed_by(receipt: Receipt, public_key: str) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
        key.verify(bytes.fromhex(receipt.signature), receipt.signed_bytes())
    except (InvalidSignature, ValueError):
        return False
    return True


def fee_follows_from_bound(receipt: Receipt) -> bool:
    try:
        return receipt.totals.fee_micros == str(
            fee_micros(int(receipt.totals.bound_micros), receipt.terms)
        )
    except ValueError:
        return False


def follows(receipt: Receipt, previous: Receipt) -> bool:
    """The previous receipt's key may differ: the digest covers it, so `receipt` vouches for it."""
    return (
        (previous.guild, previous.key) == (receipt.guild, receipt.key)
        and previous.day < receipt.day
        and previous.digest() == receipt.previous
        and is_signed_by(previous, previous.public_key)
    )


def includes(receipt: Receipt, proof: Proof) -> bool:
    path = [bytes.fromhex(sibling) for sibling in proof.path]
    root = merkle.root_from_path(documents.hash_of(proof.leaf), proof.index, receipt.leaves, path)
    return root is not None and (root.hex(), proof.leaves) == (receipt.root, receipt.leaves)


def root_and_totals_match(receipt: Receipt, leaves: Iterable[Leaf]) -> tuple[bool, bool]:
    statement, hashes = Statement(receipt.currency), []
    try:
        for leaf in leaves:
            statement.add(leaf)
            hashes.append(documents.hash_of(leaf))
    except (ValueError, ZeroDivisionError):  # Such as a cost that is no number.
        return False, False
    root_matches = (len(hashes), merkle.root(hashes).hex()) == (receipt.leaves, receipt.root)
    return root_matches, statement.totals(receipt.terms) == receipt.totals
