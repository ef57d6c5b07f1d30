"""Where payloads and answers wait, encrypted and for a limited time: Redis, or the data folder."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from cryptography.fernet import InvalidToken
from django.core.cache import BaseCache, caches

from costledger import keyring
from costledger.errors import Refusal
from costledger.runtime.caches import DurableFolderCache
from costledger.runtime.outages import outage_errors


class StoreUnavailable(Refusal):
    def __init__(self) -> None:
        super().__init__("queue_unavailable", "The store of queued work did not answer.", 503)


@contextmanager
def _cache() -> Iterator[BaseCache]:
    try:
        yield caches["evaluations"]
    except outage_errors(OSError) as error:
        raise StoreUnavailable from error


def put(contents: Mapping[str, bytes], lifetime_seconds: float) -> None:
    tokens = {name: keyring.cipher().encrypt(content) for name, content in contents.items()}
    with _cache() as cache:
        cache.set_many(tokens, math.ceil(lifetime_seconds))  # Django would round it down.


def get(names: Collection[str]) -> dict[str, bytes]:
    with _cache() as cache:
        tokens = cache.get_many(names) if names else {}
    found = {}
    for name, token in tokens.items():
        with suppress(InvalidToken):  # Encrypted with a key that has since been retired.
            found[name] = keyring.cipher().decrypt(token)
    return found


def delete(names: Collection[str]) -> None:
    with _cache() as cache:
        cache.delete_many(names)


def sweep() -> None:
    with _cache() as cache:
        if isinstance(cache, DurableFolderCache):  # Redis expires its own keys.
            cache.delete_expired()
