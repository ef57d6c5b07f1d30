"""Which limit refused which key, and how often."""

from collections import Counter
from datetime import date
from typing import Annotated

import msgspec
from django.db.models import Q, Sum

from attempts.limits.models import RefusalCount
from attempts.limits.scopes import Scope
from attempts.values.rows import AttemptRow
from costledger import clock
from costledger.db.bulk import BulkTable
from costledger.wire import Body
from guilds.models import HOUSE

REPORTED_DAYS = 7
MAX_REPORTED_ROWS = 100


class _Row(msgspec.Struct, gc=False, frozen=True):
    guild_id: str
    day: date
    key: str
    title: str
    code: str
    by_operator: bool
    calls: int = 0


_COUNTS = BulkTable(RefusalCount, _Row, key=("guild_id", "day", "key", "title", "code"))


class NewRefusals:
    """Those of one transaction."""

    def __init__(self) -> None:
        self._calls: Counter[_Row] = Counter()

    def count(self, attempt: AttemptRow, scope: Scope, title: str, code: str) -> None:
        row = _Row(attempt.guild_id, attempt.day, attempt.key, title, code, scope.is_operators)
        self._calls[row] += 1

    def save(self) -> None:
        rows = [msgspec.structs.replace(row, calls=calls) for row, calls in self._calls.items()]
        _COUNTS.add(rows, ("calls",))


class Refusals(Body):
    guild: str
    key: Annotated[str, msgspec.Meta(description="Empty for a person who is signed in.")]
    limit: str
    code: str
    today: int
    last_7_days: int


def recent_refusals(guild_id: str) -> list[Refusals]:
    """Today's most frequent first. The house's are by the operator's limits, in every guild."""
    if guild_id == HOUSE:
        counts = RefusalCount.across_guilds.filter(by_operator=True)
    else:
        counts = RefusalCount.objects.of(guild_id)
    today = clock.today()
    groups = (
        counts.filter(day__gt=today - REPORTED_DAYS * clock.DAY)
        .values_list("guild_id", "key", "title", "code")
        .annotate(today=Sum("calls", filter=Q(day=today), default=0), recently=Sum("calls"))
        .order_by("-today", "-recently", "guild_id", "key", "title")
    )
    return [Refusals(*group) for group in groups[:MAX_REPORTED_ROWS]]
