"""Which rates price an ended attempt, and what they make of it."""

import re
from datetime import datetime
from functools import lru_cache

from msgspec.structs import replace

from attempts.protocols import billing_of
from attempts.values import rows
from attempts.values.completion import Completion, Part
from attempts.values.costs import Billing, Cost, cost_of, with_request_fee
from attempts.values.gaps import Gap
from attempts.values.rows import AttemptRow
from pricing.models import Rate
from pricing.rates.book import PriceSource, tariff_of

# What a provider adds to a name, or a router takes off it, without changing the model.
_VERSION = re.compile(
    r"(?:[-@](?:\d{8}|\d{4}-\d\d-\d\d|latest))?"
    r"(?::(?:free|nitro|floor|online|exacto|extended|thinking|batch))?$"
)
_PENDING = "The call has not reported back."
_NEVER_SENT = "The call was never sent."


@lru_cache(maxsize=4096)
def _stem(model: str) -> str:
    return _VERSION.sub("", model, count=1)


class Costing:
    """For one attempt. With `saved_by`, a revision that was added later does not count."""

    def __init__(
        self, attempt: AttemptRow, prices: PriceSource, saved_by: datetime | None = None
    ) -> None:
        self._attempt, self._prices, self._saved_by = attempt, prices, saved_by

    def _rate_for(self, model: str) -> Rate | None:
        attempt = self._attempt
        return self._prices.rate_for(
            model,
            attempt.provider,
            attempt.started_at,
            operator_paid=attempt.operator_paid,
            saved_by=self._saved_by,
        )

    def priced(self, completion: Completion) -> tuple[AttemptRow, Completion, Cost]:
        """The attempt with the rate that applies, and the completion with its parts' rates."""
        attempt = self._attempt
        if completion.served_model not in ("", attempt.model):
            attempt, completion = self._as_answered(completion)
        if completion.parts:
            parts = tuple(self._with_rate(part, attempt) for part in completion.parts)
            completion = replace(completion, parts=parts)
        completion = with_request_fee(completion, tariff_of(attempt.rate_id))
        return attempt, completion, _cost(attempt, completion)

    def ended(self, completion: Completion, at: datetime) -> AttemptRow:
        return rows.completed(*self.priced(completion), at)

    def _as_answered(self, completion: Completion) -> tuple[AttemptRow, Completion]:
        attempt, served = self._attempt, completion.served_model
        if attempt.rate_id and attempt.model.startswith(f"{served}:"):
            return attempt, completion  # A variant such as `:free`, which the reply leaves off.
        is_requested = _stem(served) == _stem(attempt.model)
        listed = [name for name in completion.fallbacks or () if _stem(name) == _stem(served)]
        variants = [name for name in listed if name.startswith(f"{served}:")]
        names = [served] if is_requested else [*variants, served, *listed]
        rates = (rate for rate in map(self._rate_for, names) if rate)
        rate = next((rate for rate in rates if rate.rank >= self._requested_rank()), None)
        if rate and attempt.hold_micros and rate.currency != attempt.currency:
            # The budget that admitted the call would not see its cost.
            return attempt, _with_gap(completion, Gap.OTHER_CURRENCY.about(served))
        if rate:
            return with_rate(attempt, rate), completion
        if completion.fallbacks is None or is_requested or attempt.rate_id is None:
            return attempt, completion
        return attempt, _with_gap(completion, Gap.FALLBACK.about(served))

    def _requested_rank(self) -> int:
        attempt = self._attempt
        return 0 if attempt.rate_id is None else Rate.rank_of(is_house=attempt.house_rate)

    def _with_rate(self, part: Part, answered: AttemptRow) -> Part:
        if not part.model:
            return part
        rate = self._rate_for(part.model) or self._rate_for(_stem(part.model))
        if rate is None and _stem(part.model) == _stem(self._attempt.model):
            rate = self._rate_for(self._attempt.model)
        return replace(
            part, rate_id=rate.pk if rate and rate.currency == answered.currency else None
        )


def with_rate(attempt: AttemptRow, rate: Rate) -> AttemptRow:
    return replace(
        attempt,
        rate_id=rate.pk,
        pricing_revision=rate.revision,
        currency=rate.currency,
        house_rate=rate.is_house,
    )


def _with_gap(completion: Completion, gap: str) -> Completion:
    return replace(completion, gaps=(*completion.gaps, gap))


def _cost(attempt: AttemptRow, completion: Completion) -> Cost:
    billing = billing_of(attempt.endpoint)
    if attempt.max_output_tokens == 0 and completion.outcome == "success":
        billing = Billing(has_output=False, free_output=billing.free_output)
    tariff = tariff_of(attempt.rate_id)
    return cost_of(completion, tariff, attempt.currency, attempt.started_at, billing, tariff_of)


def recomputed_cost(attempt: AttemptRow) -> Cost:
    """From what the attempt stores, and the revisions that it names."""
    if attempt.is_pending or not attempt.claim:
        return Cost(None, [], [_PENDING if attempt.is_pending else _NEVER_SENT])
    return _cost(attempt, attempt.completion)


def explained_cost(attempt: AttemptRow) -> Cost:
    """Whether an attempt is covered stays as the release that ended it judged."""
    cost = recomputed_cost(attempt)
    if attempt.covered:
        cost.gaps.clear()
    elif cost.covered:
        # Format 1 wanted an output count even where output could not have cost anything.
        cost.gaps.append("The count of output tokens is unknown.")
    return cost
