"""Which attempts a report is about: a range of UTC days, and filters."""

from datetime import date
from typing import Annotated, Any, Literal, Self, get_args
from uuid import UUID

from django.db.models import Q, QuerySet
from msgspec.structs import replace

from attempts.ledger.models import Attempt, HourTotal, LineTotal, Total
from attempts.values.completion import PENDING
from attempts.values.reservation import AnalysisKind, Purpose, Role
from costledger import clock, wire
from costledger.errors import Invalid

Range = Literal["today", "7d", "30d", "90d", "mtd", "custom"]
Outcome = Literal["success", "failure", "uncertain", "reserved", "dispatching", "pending"]
# Empty matches the attempts that have none.
OptionalLabel = Annotated[str, wire.printable(64, min_length=0)]

Dimension = Literal[
    "model", "task", "key", "provider", "purpose", "role", "outcome", "verification", "analysisKind"
]
COLUMNS: dict[Dimension, str] = {name: name for name in get_args(Dimension)}
COLUMNS["analysisKind"] = "analysis_kind"
EVERYTHING = Q()


def key_text(key: Any) -> str:
    """A dimension's value, as a filter takes it."""
    return str(key).lower() if isinstance(key, bool) else str(key)


class Selection(wire.Body, kw_only=True):
    range: Range = "today"
    start: date | None = None
    end: date | None = None
    model: wire.ModelName | None = None
    provider: OptionalLabel | None = None
    purpose: Purpose | None = None
    verification: bool | None = None
    outcome: Outcome | None = None
    key: OptionalLabel | None = None
    task: OptionalLabel | None = None
    role: Literal[Role, ""] | None = None
    analysis_kind: Literal[AnalysisKind, ""] | None = None
    currency: wire.Currency | None = None
    correlation_id: UUID | None = None
    scan_id: UUID | None = None

    def __post_init__(self) -> None:
        self.currency = self.currency and self.currency.upper()

    def between(self, start: date, end: date) -> Self:
        return replace(self, range="custom", start=start, end=end)

    def days(self) -> tuple[date, date]:
        """The first day, and the day after the last."""
        today = clock.today()
        tomorrow = today + clock.DAY
        if self.range != "custom":
            if self.start or self.end:
                raise Invalid("start and end go with range=custom.")
            if self.range == "mtd":
                return today.replace(day=1), tomorrow
            length = 1 if self.range == "today" else int(self.range.removesuffix("d"))
            return tomorrow - length * clock.DAY, tomorrow
        if self.start is None or self.end is None:
            raise Invalid("range=custom needs both start and end.")
        if self.start >= self.end:
            raise Invalid("end must be after start. The end day itself is not included.")
        if self.start < clock.window_start() or self.end > tomorrow:
            raise Invalid(f"A range must lie within {clock.window_start()} to {tomorrow}.")
        return self.start, self.end

    def filters(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in (*COLUMNS.values(), "scan_id")}
        if self.outcome == "pending":
            given |= {"outcome": None, "outcome__in": PENDING}
        if self.currency:  # An attempt with no rate might be billed in any.
            given["currency__in"] = (self.currency, "")
        return {name: value for name, value in given.items() if value is not None}

    def totals(self, guild_id: str) -> QuerySet[Total]:
        start, end = self.days()
        totals = Total.objects.of(guild_id).filter(day__gte=start, day__lt=end, attempts__gt=0)
        return totals.filter(**self.filters())

    def rows(self, guild_id: str) -> QuerySet[Any]:
        """What to sum. Running totals know nothing of correlations."""
        return self.attempts(guild_id) if self.correlation_id else self.totals(guild_id)

    def hour_totals(self, guild_id: str) -> QuerySet[HourTotal]:
        start, end = self.days()
        totals = HourTotal.objects.of(guild_id).filter(day__gte=start, day__lt=end, attempts__gt=0)
        return totals.filter(**self.filters())

    def line_totals(self, guild_id: str) -> QuerySet[LineTotal]:
        start, end = self.days()
        totals = LineTotal.objects.of(guild_id).filter(day__gte=start, day__lt=end, lines__gt=0)
        return totals.filter(**self.filters())

    def attempts(self, guild_id: str) -> QuerySet[Attempt]:
        start, end = self.days()
        attempts = Attempt.objects.of(guild_id)
        if self.correlation_id:
            attempts = found_by_id(guild_id, Q(correlation_id=self.correlation_id))
        since, until = clock.midnight(start), clock.midnight(end)
        return attempts.filter(**self.filters(), started_at__gte=since, started_at__lt=until)


def found_by_id(guild_id: str, named: Q) -> QuerySet[Attempt]:
    """The guild is named by a double negative, so that SQLite walks none of its indexes."""
    return Attempt.across_guilds.filter(named).exclude(~Q(guild_id=guild_id))
