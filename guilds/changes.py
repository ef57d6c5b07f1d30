"""What an administrative change needs: the guild's lock, an audit record, and caches expired."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction

from costledger.errors import NotFound
from costledger.models import Deployment
from guilds.models import AuditRecord, Guild

COMMAND_LINE = "command line"


def no_such_guild(guild_id: str) -> NotFound:
    return NotFound(f"There is no guild {guild_id[:40]!r}.", "guild_not_found")


@contextmanager
def locked(guild_id: str) -> Iterator[Guild]:
    """A transaction that holds the guild's lock, and so runs between two ledger commits."""
    with transaction.atomic():
        guild = Guild.objects.select_for_update().filter(id=guild_id, deleting=False).first()
        if guild is None:
            raise no_such_guild(guild_id)
        yield guild


def audit(guild_id: str, actor: str, action: str, /, **details: Any) -> None:
    """Record a change, inside `locked`."""
    audit_each(guild_id, actor, action, [details])


def audit_each(guild_id: str, actor: str, action: str, changes: Iterable[dict[str, Any]]) -> None:
    records = [
        AuditRecord(guild_id=guild_id, actor=actor, action=action, details=c) for c in changes
    ]
    AuditRecord.across_guilds.bulk_create(records, batch_size=500)


def expire_cached_terms(guild_id: str) -> None:
    """Make every ledger reload the guild's state, rates, limits and scans. Call inside `locked`."""
    Guild.objects.filter(id=guild_id).update(stamp=str(uuid.uuid4()))


def expire_cached_access() -> None:
    """Make every gateway look keys and credentials up again. Take this lock last."""
    Deployment.objects.update(access_stamp=uuid.uuid4())
