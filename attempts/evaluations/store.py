"""Where payloads and answers wait, encrypted and for a limited time: Redis, or the data folder."""

import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from cryptography.fernet import InvalidToken
from django.conf import settings

from costledger import keyring
from costledger.errors import Refusal
from costledger.files import write_durably
from costledger.runtime.outages import outage_errors

_PREFIX = "costledger:evaluation:"


class StoreUnavailable(Refusal):
    def __init__(self) -> None:
        super().__init__("queue_unavailable", "The store of queued work did not answer.", 503)


class _RedisShelf:
    def __init__(self, url: str) -> None:
        from redis import Redis

        self._redis = Redis.from_url(url, socket_timeout=10, socket_connect_timeout=2)

    def write(self, tokens: Mapping[str, bytes], lifetime_seconds: float) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for name, token in tokens.items():
            pipeline.set(_PREFIX + name, token, px=round(lifetime_seconds * 1000))
        pipeline.execute()

    def read(self, names: Collection[str]) -> list[bytes | str | None]:
        return self._redis.mget([_PREFIX + name for name in names])

    def delete(self, names: Collection[str]) -> None:
        self._redis.delete(*(_PREFIX + name for name in names))

    def sweep(self) -> None:
        """Redis expires its own keys."""


class _FolderShelf:
    """A file's modification time is when it expires."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def write(self, tokens: Mapping[str, bytes], lifetime_seconds: float) -> None:
        for name, token in tokens.items():
            write_durably(self._folder / name, token)
            with suppress(FileNotFoundError):
                os.utime(self._folder / name, (0, time.time() + lifetime_seconds))

    def read(self, names: Collection[str]) -> list[bytes | str | None]:
        return [self._read(self._folder / name) for name in names]

    @staticmethod
    def _read(path: Path) -> bytes | None:
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return None

    def delete(self, names: Collection[str]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)

    def sweep(self) -> None:
        # A file that is still being written has no expiry yet, so leave it a minute.
        cutoff = time.time() - 60
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < cutoff:
                    path.unlink()


@cache
def _shelf_at(redis_url: str) -> _RedisShelf | _FolderShelf:
    return _RedisShelf(redis_url) if redis_url else _FolderShelf(keyring.data_folder("evaluations"))


@contextmanager
def _shelf() -> Iterator[_RedisShelf | _FolderShelf]:
    try:
        yield _shelf_at(settings.REDIS_URL)
    except outage_errors(OSError) as error:
        raise StoreUnavailable from error


def put(contents: Mapping[str, bytes], lifetime_seconds: float) -> None:
    if contents:
        tokens = {name: keyring.cipher().encrypt(content) for name, content in contents.items()}
        with _shelf() as shelf:
            shelf.write(tokens, lifetime_seconds)


def get(names: Collection[str]) -> dict[str, bytes]:
    with _shelf() as shelf:
        tokens = shelf.read(names)
    found = {}
    for name, token in zip(names, tokens, strict=True):
        with suppress(InvalidToken):  # Sealed with a key that has since been retired.
            if token:
                found[name] = keyring.cipher().decrypt(token)
    return found


def delete(names: Collection[str]) -> None:
    if names:
        with _shelf() as shelf:
            shelf.delete(names)


def sweep() -> None:
    with _shelf() as shelf:
        shelf.sweep()
