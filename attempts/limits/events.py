"""What a guild is told as its quotas and budgets fill, and when they refuse calls."""

from datetime import datetime
from enum import StrEnum
from functools import partial

from django.conf import settings
from django.db import transaction

from attempts.limits.caps import Cap, Rules, Span
from attempts.limits.meters import key_of_cap
from attempts.limits.models import Event
from attempts.limits.scopes import Ceiling
from guilds.models import HOUSE, Guild

# A budget is never overspent, so its last call may well leave it just short of 100%.
USED_UP_PERCENT = 95


class Cause(StrEnum):
    """Why a cap refuses. Each is told once in a period, so a passing one hides no lasting one."""

    USED_UP = "is refusing calls, because it is used up"
    HOLDS = "is refusing calls, because holds take up what is left"
    TOO_DEAR = "is refusing calls that may cost more than is left"
    UNPRICED = "is refusing calls that have no price in its currency"

    @classmethod
    def of(cls, cap: Cap, spent: int, needed: int) -> "Cause":
        if spent + needed <= cap.amount:
            return cls.HOLDS
        return cls.USED_UP if spent * 100 >= cap.amount * USED_UP_PERCENT else cls.TOO_DEAR


class NewEvents:
    """Those of one transaction. An event that is stored already is not stored again."""

    def __init__(self, now: datetime) -> None:
        self._now = now
        self._events: dict[tuple[str, str], Event] = {}

    def filled(self, rules: Rules, cap: Cap, before: int, spent: int) -> None:
        """`before` and `spent` are its use at the start and at the end of the transaction."""
        for percent in settings.ALERT_PERCENTS:
            threshold = max(cap.amount * percent, 1)
            if spent * 100 < threshold or not self._is_new(rules, cap, str(percent)):
                continue
            # Passed under another amount: changing a limit tells nobody the same thing again.
            if before * 100 >= threshold and self._was_told(cap, percent):
                continue
            news = f"has reached {percent}%"
            self._add(cap, str(percent), news, spent, for_operator=percent >= 100)

    def refused(self, rules: Rules, cap: Cap, cause: Cause, spent: int) -> None:
        subject = cause.name.lower()
        if self._is_new(rules, cap, subject):
            self._add(cap, subject, cause, spent, for_operator=True)

    def save(self) -> None:
        if self._events:
            Event.across_guilds.bulk_create(self._events.values(), ignore_conflicts=True)

    def _meter(self, cap: Cap) -> str:
        return "|".join(key_of_cap(cap, self._now)[1:])

    def _identity(self, cap: Cap, subject: str) -> str:
        """It has the amount, so that a cap which was raised warns again as it fills."""
        return f"{self._meter(cap)}|{cap.amount}|{subject}"

    def _is_new(self, rules: Rules, cap: Cap, subject: str) -> bool:
        """To this process. It spares most commits the database's answer."""
        if cap.span is Span.MINUTE:
            return False
        known = f"{cap.scope.guild_id}|{self._identity(cap, subject)}"
        if known in rules.raised:
            return False
        transaction.on_commit(partial(rules.raised.add, known))
        return True

    def _was_told(self, cap: Cap, percent: int) -> bool:
        start = f"{self._meter(cap)}|"
        events = Event.objects.of(cap.scope.guild_id)
        alike = events.filter(identity__startswith=start, identity__endswith=f"|{percent}")
        # SQLite's LIKE ignores case, and the names of keys do not.
        return any(each.startswith(start) for each in alike.values_list("identity", flat=True))

    def _add(self, cap: Cap, subject: str, news: str, spent: int, *, for_operator: bool) -> None:
        guild_id, identity = cap.scope.guild_id, self._identity(cap, subject)
        if (guild_id, identity) in self._events:
            return
        message = f"{cap.title} {news}: {cap.quantity(spent)} of {cap.quantity(cap.amount)} used."
        self._put(guild_id, identity, message)
        if for_operator and isinstance(cap.scope, Ceiling):
            name = Guild.objects.values_list("name", flat=True).get(id=guild_id)
            self._put(HOUSE, f"{guild_id}|{identity}", f"{name} ({guild_id}): {message}")

    def _put(self, guild_id: str, identity: str, message: str) -> None:
        event = Event(guild_id=guild_id, identity=identity, message=message, at=self._now)
        self._events[guild_id, identity] = event
