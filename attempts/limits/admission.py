"""The one check that the gateway, the queue and the ledger API share."""

import math
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, NoReturn

from attempts.limits import output_caps
from attempts.limits.caps import Cap, Rules, Span
from attempts.limits.deadline import call_deadline_before
from attempts.limits.events import Cause, NewEvents
from attempts.limits.meters import MeterChanges, MeterKey, key_of_cap, key_of_scan, read_meters
from attempts.limits.models import Scan
from attempts.limits.output_caps import Room
from attempts.limits.refusals import NewRefusals
from attempts.limits.scopes import Deployment, OneKey, Scope
from attempts.limits.worst_case import Price, WorstCase
from attempts.values.rows import AttemptRow
from costledger import clock
from costledger.errors import Forbidden, LimitReached, Refusal

# The Retry-After of a refusal that will pass once the calls in flight have ended.
BRIEF_WAIT_SECONDS = 2


class Pending(NamedTuple):
    """Ask about the stored attempts that began after a moment, and have not ended."""

    count_of_key: Callable[[str, str, datetime], int]
    held: Callable[[Scope, datetime], int]  # By those that are running, and not merely awaited.


class Admission:
    """Lives for one transaction, under the guilds' locks."""

    def __init__(
        self,
        keys: dict[Cap, MeterKey],
        stored: MeterChanges,
        now: datetime,
        pending: Pending,
    ) -> None:
        self._keys, self._stored, self._now = keys, stored, now
        self._pending = pending
        self._stored_running: dict[Cap, int] = {}
        self._changes = MeterChanges()
        self._stored_in_flight: dict[tuple[str, str], int] = {}
        self._more_in_flight: Counter[tuple[str, str]] = Counter()
        self._touched: set[Rules] = set()
        self._refusals, self._events = NewRefusals(), NewEvents(now)
        self._flight_start = call_deadline_before(now)

    def admit(self, attempt: AttemptRow, rules: Rules, worst_case: WorstCase) -> None:
        """Give the attempt its hold, and a cap on its output if it needs one. Or else refuse it."""
        if rules.tasks is not None and attempt.task not in rules.tasks:
            detail = f"This key's tasks are: {', '.join(rules.tasks) or 'none'}."
            self._refuse_key(attempt, "list of tasks", Forbidden(detail, "task_not_allowed"))
        binding = [cap for cap in rules.caps if not cap.spares(attempt, worst_case.other_models)]
        rooms = [self._room(cap) for cap in binding if cap.currency]
        if price := self._price(attempt, rules, worst_case):
            attempt.added_cap = output_caps.cap_to_add(worst_case, price, rooms, rules.may_cap)
            worst_case.hold(price)
        if full := [
            cap for cap in binding if sum(self._use(cap)) + _need(attempt, cap) > cap.amount
        ]:
            advice = output_caps.advice(worst_case, price, rooms) if price and rooms else ""
            refusals = {
                cap: self._no_room(cap, _need(attempt, cap), advice if cap.currency else "")
                for cap in full
            }
            cap = max(full, key=lambda each: refusals[each].retry_after_seconds)
            cause = Cause.of(cap, self._use(cap)[0], _need(attempt, cap))
            self._refuse(attempt, rules, cap, cause, refusals[cap])
        if rules.in_flight is not None and self._in_flight(attempt) >= rules.in_flight:
            detail = f"This key may have {rules.in_flight:,} attempts in flight at once."
            too_many = LimitReached("too_many_in_flight", detail, BRIEF_WAIT_SECONDS)
            self._refuse_key(attempt, "limit of attempts in flight", too_many)

    def admit_to_scan(self, scan: Scan) -> None:
        key = key_of_scan(scan.guild_id, scan.id)
        if key not in self._stored:
            self._stored[key] = read_meters([key])[key]
        if self._stored[key].attempts + self._changes[key].attempts >= scan.ceiling:
            detail = f"This scan has reached its ceiling of {scan.ceiling:,} attempts."
            raise Forbidden(detail, "scan_ceiling_reached")

    def count(
        self, before: AttemptRow | None, after: AttemptRow, rules: Rules, *, alert: bool
    ) -> None:
        spent, held = after.cost_micros or 0, after.hold_micros
        if before is not None:
            spent, held = spent - (before.cost_micros or 0), held - before.hold_micros
        self._changes.count(after, int(before is None), spent, held)
        if rules.in_flight is not None and after.started_at > self._flight_start:
            was_pending = before is not None and before.is_pending
            self._more_in_flight[after.guild_id, after.key] += after.is_pending - was_pending
        if rules.caps and alert:
            self._touched.add(rules)
            for cap in rules.caps:
                if cap.span is Span.MINUTE and before is None:
                    self._changes[key_of_cap(cap, self._now)].attempts += 1

    def save(self) -> None:
        self._changes.save()
        self._refusals.save()
        for rules in self._touched:
            for cap in rules.caps:
                stored = self._stored[self._keys[cap]]
                before = stored.spent_micros if cap.currency else stored.attempts
                self._events.filled(rules, cap, before, self._use(cap)[0])
        self._events.save()

    def _use(self, cap: Cap) -> tuple[int, int]:
        """What is spent and what is held, this transaction's changes included."""
        key = self._keys[cap]
        stored, change = self._stored[key], self._changes[key]
        if not cap.currency:
            return stored.attempts + change.attempts, 0
        return stored.spent_micros + change.spent_micros, stored.held_micros + change.held_micros

    def _room(self, budget: Cap) -> Room:
        spent, held = self._use(budget)
        return Room(budget.amount - spent - held, held, isinstance(budget.scope, Deployment))

    def _price(self, attempt: AttemptRow, rules: Rules, worst_case: WorstCase) -> Price | None:
        """None where there is no budget."""
        price = None
        for cap in rules.caps:
            try:
                price = worst_case.price(cap) if cap.currency else price
            except Refusal as refusal:
                self._refuse(attempt, rules, cap, Cause.UNPRICED, refusal)
        return price

    def _held_by_running(self, budget: Cap) -> int:
        if budget not in self._stored_running:
            self._stored_running[budget] = self._pending.held(budget.scope, self._flight_start)
        return self._stored_running[budget] + self._changes[self._keys[budget]].held_micros

    def _refuse(
        self, attempt: AttemptRow, rules: Rules, cap: Cap, cause: Cause, refusal: Refusal
    ) -> NoReturn:
        self._refusals.count(attempt, cap.scope, cap.title, refusal.code)
        self._events.refused(rules, cap, cause, self._use(cap)[0])
        raise refusal

    def _refuse_key(self, attempt: AttemptRow, limit: str, refusal: Refusal) -> NoReturn:
        key = OneKey(attempt.guild_id, attempt.key)
        self._refusals.count(attempt, key, f"{key.possessive} {limit}", refusal.code)
        raise refusal

    def _no_room(self, cap: Cap, needed: int, advice: str) -> LimitReached:
        resets, (spent, held) = cap.span.end(self._now), self._use(cap)
        wait = math.ceil((resets - self._now).total_seconds())
        code = "rate_limited" if cap.span is Span.MINUTE else "quota_exceeded"
        use = f"{cap.quantity(spent)} used"
        if cap.currency:
            code = "budget_exceeded"
            use = (
                f"{cap.quantity(spent)} spent, {cap.quantity(held)} held, and this call may cost "
                f"{cap.quantity(needed)}"
            )
            lacking = spent + held + needed - cap.amount
            if lacking <= held and lacking <= self._held_by_running(cap):
                wait = min(wait, BRIEF_WAIT_SECONDS)
        detail = f"{cap.title} is {cap.quantity(cap.amount)}: {use}.{advice}"
        if isinstance(cap.scope, Deployment):  # Its figures are all guilds', and no one guild's.
            detail = f"{cap.title}, which the operator sets, has no room for this call."
        return LimitReached(code, f"{detail} It resets at {clock.format_time(resets)}.", wait)

    def _in_flight(self, attempt: AttemptRow) -> int:
        key = (attempt.guild_id, attempt.key)
        if key not in self._stored_in_flight:
            self._stored_in_flight[key] = self._pending.count_of_key(*key, self._flight_start)
        return self._stored_in_flight[key] + self._more_in_flight[key]


def _need(attempt: AttemptRow, cap: Cap) -> int:
    return attempt.hold_micros if cap.currency else 1
