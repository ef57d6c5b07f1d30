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
from reports.usage.selection import Selection, found_by_id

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

    def span(self) -> tuple[datetime, datetime]:
        since, until = map(clock.midnight, self.days())
        if self.hour is None:
            return since, until
        if until - since != clock.DAY:
            raise Invalid("hour goes with a range of one day.")
        return since + timedelta(hours=self.hour), since + timedelta(hours=self.hour + 1)

    def attempts(self, guild_id: str) -> QuerySet[Attempt]:
        since, until = self.span()
        return self.at_any_time(guild_id).filter(started_at__gte=since, started_at__lt=until)

    def at_any_time(self, guild_id: str) -> QuerySet[Attempt]:
        """Any bound on the start draws a planner to the index of time, so a list adds its own."""
        attempts = Attempt.objects.of(guild_id)
        if self.names_few:
            attempts = found_by_id(guild_id, self._named())
        if self.problem == "overdue":
            attempts &= overdue_attempts(guild_id, self.span()[0])
        attempts = attempts.filter(**self.filters())
        return attempts.filter(PROBLEMS[self.problem].in_attempts) if self.problem else attempts

    def _named(self) -> Q:
        named = Q(correlation_id=self.correlation_id) if self.correlation_id else Q()
        if not self.id:
            return named
        digits = self.id.replace("-", "")
        span = UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))
        return named & (Q(uuid__range=span) | Q(correlation_id__range=span))


class PagedSelection(AttemptSelection, kw_only=True):
    before: str | None = None
    before_id: UUID | None = None

    def cursor(self) -> Cursor | None:
        if self.before is None and self.before_id is None:
            return None
        if self.before is None or self.before_id is None:
            raise Invalid("before and beforeId go together.")
        return Cursor(clock.parse_time(self.before, "before"), self.before_id)
