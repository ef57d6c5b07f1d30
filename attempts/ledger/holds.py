"""Holds that outlive their calls, and releasing them."""

from uuid import UUID

from django.db.models import Q

from attempts.ledger.models import Attempt, Total
from attempts.ledger.queries import attempts_in, read_attempts
from attempts.ledger.steps import ReleaseHold
from attempts.ledger.transaction import commit
from attempts.limits.deadline import call_deadline_before
from attempts.values.completion import PENDING
from attempts.values.rows import AttemptRow, Caller
from costledger import clock
from costledger.errors import Forbidden, NotFound, Refusal
from guilds.access import Principal


def release_hold(principal: Principal, attempt_id: UUID) -> AttemptRow:
    attempt = Attempt.objects.of(principal.guild.id).filter(uuid=attempt_id).first()
    if attempt is None:
        raise NotFound("This guild has no such attempt.", "attempt_not_found")
    if attempt.operator_paid and not principal.is_operator:
        raise Forbidden("The operator pays for this attempt, and alone can release its hold.")
    caller = Caller(attempt.guild_id, attempt.key, attempt.operator_paid)
    [result] = commit([ReleaseHold(caller, attempt_id, principal.actor)])
    if isinstance(result, Refusal):
        raise result
    return result


LISTED_HOLDS = 100


def stuck_holds(guild_id: str) -> list[AttemptRow]:
    """Holds that still count against a budget, for calls that are over or past their deadline."""
    month_start = clock.today().replace(day=1)
    holding = Total.objects.of(guild_id).filter(day__gte=month_start).exclude(hold_micros=0)
    overdue = call_deadline_before(clock.now())
    stuck = (
        attempts_in(guild_id, holding)
        .filter(~Q(outcome__in=PENDING) | Q(started_at__lt=overdue, details__isnull=True))
        .filter(started_at__gte=clock.midnight(month_start))
        .exclude(hold_micros=0)
    )
    return sorted(read_attempts(stuck[:LISTED_HOLDS]), key=lambda attempt: attempt.started_at)
