"""Which rates price an ended attempt, and what they make of it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Self

from msgspec.structs import replace

from attempts.ledger.accounts import Account
from attempts.ledger.model_names import rate_names
from attempts.limits.caps import Cap
from attempts.protocols import billing_of
from attempts.values import rows
from attempts.values.completion import NEVER_CONNECTED, Completion, Part
from attempts.values.costs import STATED_CURRENCY, Billing, Cost, cost_of, with_request_fee
from attempts.values.gaps import Gap
from attempts.values.rows import AttemptRow
from pricing.models import Rate
from pricing.rates.book import tariff_of
from pricing.rates.source import PriceSource
from pricing.tariff import ChargedLine
from pricing.usage import UNKNOWN_USAGE

CostSource = Literal["rate", "list", "provider"]

WAIVED = "(waived)"

_PENDING = "The call has not reported back."
_AWAITED = "The provider is still working on it."
_NOT_YET_SENT = "The call has not been sent."
_NEVER_SENT = "The call was never sent."


class Costing:
    """For one attempt. With `saved_by`, a revision that was added later does not count."""

    def __init__(
        self,
        attempt: AttemptRow,
        prices: PriceSource,
        saved_by: datetime | None = None,
        caps: Sequence[Cap] = (),
    ) -> None:
        self._attempt, self._prices, self._saved_by, self._caps = attempt, prices, saved_by, caps

    @classmethod
    def under(cls, account: Account, attempt: AttemptRow, saved_by: datetime | None) -> Self:
        caps = account.rules_for(attempt.key, attempt.operator_paid).caps
        return cls(attempt, account.prices, saved_by, caps)

    def _rate_for(self, model: str) -> Rate | None:
        attempt = self._attempt
        return self._prices.rate_for(
            model,
            attempt.provider,
            attempt.started_at,
            operator_paid=attempt.operator_paid,
            saved_by=self._saved_by,
            discount=attempt.list_discount,
        )

    def priced(self, completion: Completion) -> tuple[AttemptRow, Completion, Cost]:
        """The attempt with the rate that applies, and the completion with its parts' rates."""
        attempt, gap = self._as_answered(completion)
        if gap:
            completion = replace(completion, gaps=(*completion.gaps, gap))
        if completion.parts:
            parts = (self._priced_part(part, completion, attempt) for part in completion.parts)
            completion = replace(completion, parts=tuple(parts))
        completion = with_request_fee(completion, tariff_of(attempt.rate_id))
        if (stated := completion.final_stated_usd) is not None:
            if stated == 0 and self._may_state_placeholders(completion):
                completion = replace(completion, stated_usd=None)
            elif not attempt.currency:
                attempt = replace(attempt, currency=STATED_CURRENCY)
        return attempt, completion, _cost(attempt, completion)

    def ended(self, completion: Completion, at: datetime) -> AttemptRow:
        return rows.completed(*self.priced(completion), at)

    def _may_state_placeholders(self, completion: Completion) -> bool:
        """Some proxies state 0 for a model that they have no price for."""
        provider = self._prices.lists.providers.get(self._attempt.provider)
        is_trusted = provider is not None and provider.quirks.states_cost
        usage = completion.usage
        return not is_trusted and bool(usage.input_tokens or usage.output_tokens)

    def _as_answered(self, completion: Completion) -> tuple[AttemptRow, str]:
        """With the rate of the model that answered, or else its own and any gap in that."""
        attempt, served = self._attempt, completion.served_model
        provider = (
            self._prices.lists.providers.get(attempt.provider) if served != attempt.model else None
        )
        if served == attempt.model or (
            provider and attempt.rate_id and attempt.model in provider.aliases
        ):
            return attempt, ""
        for name, rate in self._named_rates(served, completion):
            if name == attempt.model and attempt.rate_id:
                return attempt, ""
            if rate.rank >= self._requested_rank():
                if self._would_escape_budget(rate):
                    return attempt, Gap.OTHER_CURRENCY.about(served)
                return with_rate(attempt, rate), ""
        if (
            served
            and provider
            and provider.protocol == "azure"
            and attempt.list_discount is not None
        ):
            return attempt, Gap.UNKNOWN_MODEL.about(served)
        return attempt, _fallback_gap(attempt, completion)

    def _named_rates(self, model: str, completion: Completion) -> list[tuple[str, Rate]]:
        """Likeliest name first, but a typed rate under any name comes before a list price."""
        names = rate_names(model, self._attempt.model, completion.fallbacks or ()) if model else []
        found = [(name, rate) for name in names if (rate := self._rate_for(name))]
        return sorted(found, key=lambda pair: pair[1].is_list)

    def _requested_rank(self) -> int:
        attempt = self._attempt
        is_lowest = attempt.rate_id is None or attempt.list_discount is not None
        return Rate.rank_of(is_house=attempt.house_rate, is_list=is_lowest)

    def _would_escape_budget(self, rate: Rate) -> bool:
        """A budget sees only costs in its own currency."""
        currency = self._attempt.currency
        is_changed = currency not in ("", rate.currency)
        return is_changed and any(cap.currency == currency for cap in self._caps)

    def _priced_part(self, part: Part, completion: Completion, answered: AttemptRow) -> Part:
        rate = next((rate for _, rate in self._named_rates(part.model, completion)), None)
        if rate is None or rate.currency != answered.currency:
            return part
        return replace(part, rate_id=rate.pk, list_discount=rate.list_discount)


def _fallback_gap(attempt: AttemptRow, completion: Completion) -> str:
    """Unless the request allowed another model, a name with no rate is taken for an alias."""
    if completion.fallbacks is None or attempt.rate_id is None:
        return ""
    if completion.served_model:
        return Gap.FALLBACK.about(completion.served_model)
    was_answered = completion.outcome == "success" or completion.usage.is_known
    had_no_choice = set(completion.fallbacks) == {attempt.model}
    return str(Gap.UNNAMED_MODEL) if was_answered and not had_no_choice else ""


def with_rate(attempt: AttemptRow, rate: Rate) -> AttemptRow:
    return replace(
        attempt,
        rate_id=rate.pk,
        pricing_revision=rate.revision,
        currency=rate.currency,
        house_rate=rate.is_house,
        list_discount=rate.list_discount,
    )


def _cost(attempt: AttemptRow, completion: Completion) -> Cost:
    billing = billing_of(attempt.endpoint)
    if attempt.max_output_tokens == 0 and completion.outcome == "success":
        billing = Billing(has_output=False, free_output=billing.free_output)
    tariff = tariff_of(attempt.rate_id, attempt.list_discount)
    return cost_of(completion, tariff, attempt.currency, attempt.started_at, billing, tariff_of)


def recomputed_cost(attempt: AttemptRow) -> Cost:
    """From what the attempt stores, and the revisions that it names."""
    if attempt.is_awaited:
        return Cost(None, [], [_AWAITED])
    if attempt.is_pending or not attempt.claim:
        return Cost(None, [], [_PENDING if attempt.is_pending else _NEVER_SENT])
    return _cost(attempt, attempt.completion)


def lines_with_waivers_apart(attempt: AttemptRow) -> list[ChargedLine]:
    """Those that the provider reported and does not bill have `WAIVED` for their model."""
    ending = attempt.completion
    parts = [replace(part, model=WAIVED) if part.waived else part for part in ending.parts]
    if ending.waived:
        parts.append(Part(ending.usage, WAIVED, waived=True))
        ending = replace(ending, usage=UNKNOWN_USAGE)
    return _cost(attempt, replace(ending, parts=tuple(parts))).lines


def was_never_sent(attempt: AttemptRow) -> bool:
    return not attempt.claim or (attempt.error == NEVER_CONNECTED and not attempt.usage_is_known)


def explained_cost(attempt: AttemptRow) -> Cost:
    """Whether an attempt is covered stays as the release that ended it judged."""
    cost = recomputed_cost(attempt)
    if was_never_sent(attempt):
        cost.gaps = [_NOT_YET_SENT if attempt.is_pending else _NEVER_SENT]
    elif attempt.covered:
        cost.gaps.clear()
    elif cost.covered:
        # Format 1 wanted an output count even where output could not have cost anything.
        cost.gaps.append("The count of output tokens is unknown.")
    return cost


def source_of(attempt: AttemptRow, cost: Cost) -> CostSource | None:
    if attempt.cost_micros is None:
        return None
    return "provider" if cost.is_stated else "rate" if attempt.list_discount is None else "list"
