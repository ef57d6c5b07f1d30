"""The Merkle tree of RFC 9162, section 2.1."""

from collections.abc import Sequence
from hashlib import sha256


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def _level_above(level: Sequence[bytes]) -> list[bytes]:
    """A node with no sibling moves up as it is."""
    parents = list(map(_parent, level[::2], level[1::2]))
    return [*parents, level[-1]] if len(level) % 2 else parents


def root(hashes: Sequence[bytes]) -> bytes:
    """Takes the leaves' hashes. The roots of chunks of 2**n leaves give the same result."""
    while len(hashes) > 1:
        hashes = _level_above(hashes)
    return hashes[0] if hashes else sha256().digest()


def path(hashes: Sequence[bytes], index: int) -> list[bytes]:
    siblings: list[bytes] = []
    while len(hashes) > 1:
        siblings += hashes[index ^ 1 : (index ^ 1) + 1]
        hashes, index = _level_above(hashes), index // 2
    return siblings


def root_from_path(node: bytes, index: int, size: int, siblings: Sequence[bytes]) -> bytes | None:
    """None where the path does not fit a leaf at this place in a tree of this size."""
    if not 0 <= index < size:
        return None
    unused = list(reversed(siblings))
    while size > 1:
        if index ^ 1 < size:
            if not unused:
                return None
            node = _parent(unused.pop(), node) if index % 2 else _parent(node, unused.pop())
        index, size = index // 2, (size + 1) // 2
    return None if unused else node
