"""Serves a receipt's leaves and proofs, while its requests are retained and still match it."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import date
from itertools import islice, takewhile
from uuid import UUID

from attempts.alerts.delivery import raise_event
from attempts.retention import first_kept_day
from attempts.values.rows import RETENTION_DAYS
from costledger.errors import Conflict, NotFound, Refusal
from reports.receipts import documents, merkle
from reports.receipts.documents import Proof
from reports.receipts.leaves import START, Place, place_of, read_leaves
from reports.receipts.models import StoredReceipt
from reports.receipts.sealing import CHUNK_LEAVES, receipt_in


def get_receipt(guild_id: str, key: str, day: date) -> StoredReceipt:
    stored = StoredReceipt.objects.of(guild_id).filter(key=key, day=day).first()
    if stored is None:
        raise NotFound(f"There is no receipt for {day}.", "receipt_not_found")
    return stored


def has_leaves(day: date) -> bool:
    return day >= first_kept_day(RETENTION_DAYS)


def _check_retained(stored: StoredReceipt) -> None:
    if not has_leaves(stored.day):
        detail = f"Requests are kept for {RETENTION_DAYS} days, and this receipt's are gone."
        raise Refusal("leaves_expired", detail, 410)


def leaves_json(stored: StoredReceipt) -> Iterator[bytes]:
    """`{"items": [...]}` in pieces, each leaf on a line as the exact bytes that were hashed."""
    _check_retained(stored)

    def pieces() -> Iterator[bytes]:
        leaves, separator = (
            map(documents.canonical, read_leaves(stored.guild_id, stored.day, stored.key)),
            b"",
        )
        yield b'{"items":[\n'
        while batch := list(islice(leaves, CHUNK_LEAVES)):
            yield separator + b",\n".join(batch)
            separator = b",\n"
        yield b"\n]}\n"

    return pieces()


def prove(stored: StoredReceipt, correlation_id: UUID) -> Proof:
    """Rebuilds the one chunk that holds the request, and checks it against the signed root."""
    _check_retained(stored)
    receipt, wanted = receipt_in(stored), Place("request", correlation_id.hex)
    starts = [START, *(Place(*chunk[:2]) for chunk in stored.chunks[1:])]
    number = bisect_right(starts, wanted) - 1
    following = starts[number + 1] if number + 1 < len(starts) else None
    rows = read_leaves(stored.guild_id, stored.day, stored.key, starts[number])
    leaves = list(takewhile(lambda leaf: following is None or place_of(leaf) < following, rows))
    hashes = [documents.hash_of(leaf) for leaf in leaves]
    roots = [bytes.fromhex(chunk[-1]) for chunk in stored.chunks]
    roots[number : number + 1] = [merkle.root(hashes)]
    if merkle.root(roots).hex() != receipt.root:
        detail = f"The stored requests of {stored.day} no longer give its receipt's signed root."
        raise_event(stored.guild_id, f"receipt|{stored.day}", detail)
        raise Conflict("receipt_mismatch", detail)
    index = next((i for i, leaf in enumerate(leaves) if place_of(leaf) == wanted), None)
    if index is None:
        raise NotFound("This receipt holds no such request.", "request_not_found")
    path = merkle.path(hashes, index) + merkle.path(roots, number)
    position = number * CHUNK_LEAVES + index
    return Proof(leaves[index], position, receipt.leaves, [sibling.hex() for sibling in path])
