"""Keeps a Redis that has stopped answering from holding the threads of a process."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from django.conf import settings

logger = logging.getLogger(__name__)

MAX_THREADS_IN_REDIS = 4
MAX_WAIT_FOR_TURN_SECONDS = 0.5


def outage_errors(*others: type[Exception]) -> tuple[type[Exception], ...]:
    """Redis's errors and these others. The import is late, to save memory where there is none."""
    if not settings.REDIS_URL:
        return others
    from redis import RedisError

    return (RedisError, *others)


class RedisBreaker:
    """A circuit breaker that also limits how many threads can be waiting for Redis.

    Once Redis is found silent, every call fails at once, until a background ping is answered.
    """

    def __init__(self) -> None:
        self._turns = threading.BoundedSemaphore(MAX_THREADS_IN_REDIS)
        self._silent = threading.Lock()  # Held from the first timeout until Redis answers.
        self._last_answer_at = 0.0

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Wrap every use of Redis in this. With no Redis it does nothing."""
        if not settings.REDIS_URL:
            yield
            return
        import redis

        self._wait_for_turn()
        try:
            yield
            self._last_answer_at = time.monotonic()
        except redis.TimeoutError:
            self._trip()
            raise
        finally:
            self._turns.release()

    def _wait_for_turn(self) -> None:
        while not self._silent.locked():
            if self._turns.acquire(timeout=MAX_WAIT_FOR_TURN_SECONDS):
                return
            # If other threads are getting answers, Redis is busy and not silent.
            if time.monotonic() - self._last_answer_at > MAX_WAIT_FOR_TURN_SECONDS:
                self._trip()
                break
        _refuse()

    def _trip(self) -> None:
        if self._silent.acquire(blocking=False):
            logger.warning("Redis is silent. What needs it is refused until it answers.")
            threading.Thread(target=self._watch, name="redis-watcher", daemon=True).start()

    def _watch(self) -> None:
        try:
            while _ping_times_out():
                pass
        finally:
            self._silent.release()


def _ping_times_out() -> bool:
    import redis

    try:
        with redis.Redis.from_url(settings.REDIS_URL, **settings.REDIS_TIMEOUTS) as client:
            client.ping()
    except redis.RedisError as error:  # Any other error comes at once, so it holds no thread.
        return isinstance(error, redis.TimeoutError)
    logger.info("Redis answers again.")
    return False


def _refuse() -> NoReturn:
    import redis

    raise redis.TimeoutError("Redis is silent.")


redis_breaker = RedisBreaker()
