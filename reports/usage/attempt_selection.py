"""Which attempts a list holds, and in what order."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet
from msgspec import Meta

from attempts.ledger.models import Attempt, Total
from attempts.ledger.queries import overdue_attempts
from costledger import clock, wire
from costledger.errors import Invalid
from reports.usage.problems import PROBLEMS, Problem
from reports.usage.selection import Selection

IdStart = Annotated[
    str,
    wire.matching(
        r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]){0,24}-?", "an id, or its first 8 characters or more"
    ),
]


class Cursor(NamedTuple):
    started_at: datetime
    id: UUID


class AttemptSelection(Selection, kw_only=True):
    id: (
        Annotated[IdStart, Meta(description="Of an attempt or a correlation, or its start.")] | None
    ) = None
    hour: Annotated[int, Meta(ge=0, le=23, description="With a range of one day.")] | None = None
    problem: Problem | None = None
    sort: Literal["newest", "cost"] = "newest"

    @property
    def names_few(self) -> bool:
        """Whether an id finds its attempts, with no need of the running totals."""
        return bool(self.correlation_id or self.id)

    def totals(self, guild_id: str) -> QuerySet[Total]:
        totals = super().totals(guild_id)
        return totals.filter(PROBLEMS[self.problem].in_totals) if self.problem else totals

    def attempts(self, guild_id: str) -> QuerySet[Attempt]:
        start, end = self.days()
        attempts = self._with_id(guild_id, self.id) if self.id else super().attempts(guild_id)
        if self.hour is not None:
            if end - start != clock.DAY:
                raise Invalid("hour goes with a range of one day.")
            since = clock.midnight(start) + timedelta(hours=self.hour)
            attempts = attempts.filter(
                started_at__gte=since, started_at__lt=since + timedelta(hours=1)
            )
        if self.problem == "overdue":
            attempts &= overdue_attempts(guild_id, clock.midnight(start))
        return attempts.filter(PROBLEMS[self.problem].in_attempts) if self.problem else attempts

    def _with_id(self, guild_id: str, text: str) -> QuerySet[Attempt]:
        digits, (start, end) = text.replace("-", ""), self.days()
        span = UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))
        # Apart from the guild, so that no planner prefers to walk all of its attempts.
        named = Attempt.across_guilds.filter(Q(uuid__range=span) | Q(correlation_id__range=span))
        found = Attempt.objects.of(guild_id).filter(pk__in=named.values("pk"), **self.filters())
        found = found.filter(day__gte=start, day__lt=end)
        return found.filter(correlation_id=self.correlation_id) if self.correlation_id else found


class PagedSelection(AttemptSelection, kw_only=True):
    before: str | None = None
    before_id: UUID | None = None

    def cursor(self) -> Cursor | None:
        if self.before is None and self.before_id is None:
            return None
        if self.before is None or self.before_id is None:
            raise Invalid("before and beforeId go together.")
        return Cursor(clock.parse_time(self.before, "before"), self.before_id)
