"""How many connections a process can afford, given its limit of open files."""

import resource
from contextlib import suppress

MAX_CONNECTIONS = 16_384
# For the database, Redis, logs, templates, and idle connections to providers.
RESERVED_FILES = 160
# macOS reports no hard limit, and refuses a soft one above this.
_WHEN_UNLIMITED = 10_240


def raise_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WHEN_UNLIMITED if hard == resource.RLIM_INFINITY else hard
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):  # The figures below follow whichever limit holds.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def max_connections() -> int:
    """From clients. A third of the files is left for the calls' connections to providers."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if limit == resource.RLIM_INFINITY:
        return MAX_CONNECTIONS
    return min(max(limit - RESERVED_FILES, limit // 4) * 2 // 3, MAX_CONNECTIONS)


def max_requests() -> int:
    """In progress in the gateway, and as many in Django."""
    return max_connections() // 2
