"""One attempt, with its arithmetic and the rest of its correlation."""

import math
from uuid import UUID

from django.http import HttpRequest, HttpResponse

from attempts.ledger.costing import explained_cost, source_of
from attempts.ledger.models import Attempt
from attempts.ledger.queries import read_attempts
from attempts.values.rows import AttemptRow
from costledger.errors import NotFound
from guilds.access import Principal
from guilds.pages.views import guild_page, show
from pricing.models import Rate
from pricing.money import MILLION, to_decimal_string
from pricing.rates.discounts import percent_text
from reports.pages.attempts import listed, table_of

CORRELATION_ROWS = 200


@guild_page("attempts")
def attempt_detail(request: HttpRequest, principal: Principal, id: UUID) -> HttpResponse:
    ledger = Attempt.objects.of(principal.guild.id)
    found = read_attempts(ledger.filter(uuid=id))
    if not found:
        raise NotFound("This guild has no such attempt.", "attempt_not_found")
    [attempt] = found
    related = read_attempts(ledger.filter(correlation_id=attempt.correlation_id)[:CORRELATION_ROWS])
    related.sort(key=lambda each: (each.started_at, each.verification, each.retry))
    # By id, and not by guild: it may be one of the operator's rates.
    rate = Rate.across_guilds.filter(pk=attempt.rate_id).first() if attempt.rate_id else None
    cost = explained_cost(attempt)
    exact = [math.floor(line.exact) for line in cost.lines]
    *amounts, unrounded, rounded = _aligned(
        [*exact, cost.exact or 0, (attempt.cost_micros or 0) * MILLION]
    )
    return show(
        request,
        "reports/attempt",
        attempt=attempt,
        row=listed(attempt),
        **table_of(related),
        rate=rate,
        source=source_of(attempt, cost),
        discount=attempt.list_discount and percent_text(attempt.list_discount),
        facts=_facts(attempt),
        lines=list(zip(cost.lines, amounts, strict=True)),
        unrounded=None if cost.exact is None else unrounded,
        rounded=rounded,
        gaps=cost.gaps,
    )


def _facts(attempt: AttemptRow) -> list[tuple[str, object]]:
    return [
        ("Answered by", attempt.served_model),
        ("Provider", attempt.provider),
        ("Service tier", attempt.usage.service_tier),
        ("Region", attempt.usage.region),
        ("Key", attempt.key),
        ("Paid by", attempt.operator_paid and "the operator"),
        ("Rules", ", ".join(attempt.rule_ids)),
        ("Analysis", attempt.analysis_kind),
        ("Mode", attempt.mode),
        ("Task", attempt.task),
        ("Role", attempt.role.capitalize()),
        ("Scan", attempt.scan_id),
    ]


def _aligned(exact: list[int]) -> list[str]:
    """Every digit of each, and as many decimals as the longest has."""
    texts = [to_decimal_string(each, scale=MILLION * MILLION).partition(".") for each in exact]
    places = max(2, *(len(decimals) for _, _, decimals in texts))
    return [f"{whole}.{decimals:0<{places}}" for whole, _, decimals in texts]
