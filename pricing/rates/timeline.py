"""The revisions of one rate, and which of them applies when."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from pricing.models import Rate, Withdrawal

Status = Literal["scheduled", "in_force", "replaced", "withdrawn", "retired"]

MINUTE = timedelta(minutes=1)


def _precedence(rate: Rate) -> tuple[datetime, int]:
    return rate.effective_at, rate.revision


class Timeline:
    """Of one model at one provider. A revision *stands* until it is withdrawn or retired."""

    def __init__(
        self, revisions: Iterable[Rate] = (), withdrawals: Iterable[Withdrawal] = ()
    ) -> None:
        # The latest effective time first, then the highest revision.
        self.revisions = sorted(revisions, key=_precedence, reverse=True)
        self.withdrawals = {each.rate.revision: each for each in withdrawals}

    @classmethod
    def stored(cls, revisions: list[Rate]) -> "Timeline":
        withdrawn = [rate for rate in revisions if hasattr(rate, "withdrawal")]
        return cls(revisions, [rate.withdrawal for rate in withdrawn])

    def plus(self, revisions: Iterable[Rate], withdrawals: Iterable[Withdrawal] = ()) -> "Timeline":
        return Timeline([*self.revisions, *revisions], [*self.withdrawals.values(), *withdrawals])

    def at(self, moment: datetime, saved_by: datetime | None = None) -> Rate | None:
        """With `saved_by`, neither a revision nor a withdrawal that was saved later counts."""
        for rate in self.revisions:
            if rate.effective_at > moment or (saved_by and rate.created_at > saved_by):
                continue
            end = self.withdrawals.get(rate.revision)
            if end is None or (saved_by and end.created_at > saved_by):
                return rate
            if end.retires and moment < end.created_at:
                return rate
        return None

    def stands(self, rate: Rate) -> bool:
        return rate.revision not in self.withdrawals

    @property
    def standing(self) -> list[Rate]:
        return [rate for rate in self.revisions if self.stands(rate)]

    @property
    def latest(self) -> Rate | None:
        return max(self.standing, key=lambda rate: rate.revision, default=None)

    @property
    def current_revision(self) -> int:
        return self.latest.revision if self.latest else 0

    @property
    def version(self) -> int:
        """Moves with every change, so it shows whether a page is out of date. 0 is no rate."""
        return len(self.revisions) + len(self.withdrawals) if self.standing else 0

    def numbered(self, revision: int | None) -> Rate | None:
        return next((rate for rate in self.revisions if rate.revision == revision), None)

    def scheduled(self, now: datetime) -> list[Rate]:
        """Soonest first. Of several revisions for one time, only the highest will ever apply."""
        future = {r.effective_at: r for r in reversed(self.standing) if r.effective_at > now}
        return list(future.values())

    def statuses(self, now: datetime) -> dict[int, Status]:
        """By revision."""
        found: dict[int, Status] = {rate.revision: "replaced" for rate in self.revisions}
        for rate in self.scheduled(now):
            found[rate.revision] = "scheduled"
        if in_force := self.at(now):
            found[in_force.revision] = "in_force"
        for revision, end in self.withdrawals.items():
            found[revision] = "retired" if end.retires else "withdrawn"
        return found

    def time_shown_as(self, minute: datetime) -> datetime:
        """Pages show no seconds, so the minute in which a revision starts means its very start."""
        if minute.second or minute.microsecond:
            return minute
        starts = (rate.effective_at for rate in self.standing)
        return next((start for start in starts if timedelta(0) <= start - minute < MINUTE), minute)
