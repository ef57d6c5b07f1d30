from django.conf import settings


def outage_errors(*others: type[Exception]) -> tuple[type[Exception], ...]:
    """Redis's errors and these others. A server with no Redis is spared loading its client."""
    if not settings.REDIS_URL:
        return others
    from redis import RedisError

    return (RedisError, *others)
