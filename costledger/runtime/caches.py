"""Django's cache backends, for Redis and for the data folder. Settings import this module."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.cache.backends import redis
from django.core.cache.backends.base import DEFAULT_TIMEOUT, BaseCache

from costledger import keyring
from costledger.files import write_durably
from costledger.runtime.outages import redis_breaker

# A file has no expiry between being written and being stamped, and must not be taken for expired.
EXPIRY_GRACE_SECONDS = 60


def configuration(redis_url: str, timeouts: dict[str, float], data_dir: Path) -> dict[str, Any]:
    """`default` may drop entries. `evaluations` holds encrypted bytes until they expire."""
    if not redis_url:
        return {
            "default": {
                "BACKEND": "django.core.cache.backends.filebased.FileBasedCache",
                "LOCATION": data_dir / "cache",
                "OPTIONS": {"MAX_ENTRIES": 10_000},
            },
            "evaluations": {"BACKEND": f"{__name__}.DurableFolderCache", "LOCATION": "evaluations"},
        }
    # In a list, because Django splits a string at commas, which a password may contain.
    on_redis = {"BACKEND": f"{__name__}.RedisCache", "LOCATION": [redis_url]}
    return {
        "default": on_redis | {"KEY_PREFIX": "costledger", "OPTIONS": timeouts},
        "evaluations": on_redis
        | {
            "KEY_FUNCTION": lambda name, prefix, version: f"costledger:evaluation:{name}",
            "OPTIONS": timeouts | {"serializer": PlainBytes},
        },
    }


class PlainBytes:
    """In place of pickle, which would run whatever someone had written to Redis."""

    dumps = loads = staticmethod(bytes)


class RedisCache(redis.RedisCache):
    """Django's backend, with every call behind the breaker."""

    add = redis_breaker.guard()(redis.RedisCache.add)
    clear = redis_breaker.guard()(redis.RedisCache.clear)
    delete = redis_breaker.guard()(redis.RedisCache.delete)
    delete_many = redis_breaker.guard()(redis.RedisCache.delete_many)
    get = redis_breaker.guard()(redis.RedisCache.get)
    get_many = redis_breaker.guard()(redis.RedisCache.get_many)
    has_key = redis_breaker.guard()(redis.RedisCache.has_key)
    incr = redis_breaker.guard()(redis.RedisCache.incr)
    set = redis_breaker.guard()(redis.RedisCache.set)
    set_many = redis_breaker.guard()(redis.RedisCache.set_many)
    touch = redis_breaker.guard()(redis.RedisCache.touch)


class DurableFolderCache(BaseCache):
    """Bytes in files named by their keys. A file's modification time is when it expires.

    Django's own file cache does not sync what it writes, lists its folder at each write, drops
    entries at random when full, and deletes an expired entry only if someone reads it.
    """

    def __init__(self, location: str, params: dict[str, Any]) -> None:
        super().__init__(params)
        self._folder = keyring.data_folder(location)

    def get(self, key: str, default: Any = None, version: int | None = None) -> Any:
        path = self._folder / key
        with suppress(FileNotFoundError):
            if not _has_expired(path):
                return path.read_bytes()
        return default

    def set(
        self, key: str, value: bytes, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None
    ) -> None:
        expires_at: Any = self.get_backend_timeout(timeout)
        write_durably(self._folder / key, value)
        with suppress(FileNotFoundError):
            os.utime(self._folder / key, (0, expires_at))

    def delete(self, key: str, version: int | None = None) -> bool:
        with suppress(FileNotFoundError):
            (self._folder / key).unlink()
            return True
        return False

    def delete_expired(self) -> None:
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if _has_expired(path):
                    path.unlink()


def _has_expired(path: Path) -> bool:
    return path.stat().st_mtime < time.time() - EXPIRY_GRACE_SECONDS
