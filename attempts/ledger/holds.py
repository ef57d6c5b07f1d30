"""Holds that outlive their calls, and releasing them."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import Annotated, NamedTuple
from uuid import UUID

from django.db.models import Count, Q, QuerySet
from msgspec import Meta

from attempts.ledger.models import Attempt, Total
from attempts.ledger.queries import attempts_in, is_overdue, read_attempts, scan
from attempts.ledger.steps import ReleaseHold
from attempts.ledger.transaction import commit
from attempts.values.completion import PENDING
from attempts.values.rows import RETENTION_DAYS, AttemptRow, Caller
from costledger import clock
from costledger.db.fields import ExactSum
from costledger.errors import Forbidden, NotFound, Refusal
from costledger.wire import Body
from guilds.access import Permission, Principal
from guilds.models import HOUSE

LISTED_HOLDS = 10
RELEASE_BATCH_HOLDS = 100  # The guild's calls wait while a batch is committed.


def release_hold(principal: Principal, attempt_id: UUID) -> AttemptRow:
    attempt = Attempt.objects.of(principal.guild.id).filter(uuid=attempt_id).first()
    if attempt is None:
        raise NotFound("This guild has no such attempt.", "attempt_not_found")
    if attempt.operator_paid and not principal.is_operator:
        raise Forbidden("The operator pays for this attempt, and alone can release its hold.")
    [result] = commit([_release(principal, attempt)])
    if isinstance(result, Refusal):
        raise result
    return result


def _release(principal: Principal, attempt: Attempt | AttemptRow) -> ReleaseHold:
    caller = Caller(attempt.guild_id, attempt.key, attempt.operator_paid)
    return ReleaseHold(caller, attempt.uuid, principal.actor)


def _ended_holds(guild_id: str, since: date) -> Iterator[QuerySet[Attempt]]:
    """Of calls that are over or overdue. The house's are those that the operator pays, by guild."""
    holding = Total.across_guilds.filter(day__gte=since).exclude(hold_micros=0)
    if guild_id == HOUSE:
        holding = holding.filter(operator_paid=True)
    else:
        holding = holding.filter(guild_id=guild_id)
    overdue = is_overdue()
    for owner in sorted(set(holding.values_list("guild_id", flat=True))):
        yield (
            attempts_in(owner, holding.filter(guild_id=owner))
            .filter(~Q(outcome__in=PENDING) | overdue, day__gte=since)
            .exclude(hold_micros=0)
        )


class StuckHolds(NamedTuple):
    oldest: list[AttemptRow]
    number: int
    operator_paid: int  # How many of them.
    micros: dict[str, int]  # By currency.


def stuck_holds(guild_id: str) -> StuckHolds:
    """The ended holds that still count against a budget: this month's."""
    oldest: list[AttemptRow] = []
    numbers: Counter[bool] = Counter()
    micros: Counter[str] = Counter()
    for holds in _ended_holds(guild_id, clock.today().replace(day=1)):
        oldest += read_attempts(holds.order_by("started_at")[: LISTED_HOLDS - len(oldest)])
        groups = holds.values_list("operator_paid", "currency").order_by()
        for paid, currency, number, held in groups.annotate(
            n=Count("*"), held=ExactSum("hold_micros")
        ):
            numbers[paid] += number
            micros[currency] += int(held)
    return StuckHolds(oldest, numbers.total(), numbers[True], dict(micros))


class ReleasedHolds(Body):
    released: int = 0
    hold_micros: Annotated[dict[str, str], Meta(description="Their sum, by currency.")] = {}
    left_to_operator: Annotated[int, Meta(description="Those of operator-paid attempts.")] = 0


def release_ended_holds(principal: Principal) -> ReleasedHolds:
    """Running and awaited calls keep theirs. Safe to repeat."""
    principal.require(Permission.MANAGE)
    outcome, micros = ReleasedHolds(), Counter[str]()
    for holds in _ended_holds(principal.guild.id, clock.today() - RETENTION_DAYS * clock.DAY):
        if not principal.is_operator:
            outcome.left_to_operator += holds.filter(operator_paid=True).count()
            holds = holds.filter(operator_paid=False)
        attempts = scan(holds)
        while batch := list(islice(attempts, RELEASE_BATCH_HOLDS)):
            results = commit([_release(principal, attempt) for attempt in batch])
            for attempt, result in zip(batch, results, strict=True):
                if not isinstance(result, Refusal):  # Else it has expired, or its guild has gone.
                    outcome.released += 1
                    micros[attempt.currency] += attempt.hold_micros
    outcome.hold_micros = {currency: str(amount) for currency, amount in micros.items()}
    return outcome
