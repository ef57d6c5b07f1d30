"""The most that an attempt can cost, which is what it holds of a budget."""

from django.conf import settings

from attempts.limits.caps import Cap
from attempts.protocols import billing_of
from attempts.values.bounds import Bounds
from attempts.values.reservation import BoundedReservation, Reservation
from attempts.values.rows import AttemptRow
from costledger.errors import Forbidden
from pricing.tariff import Tariff
from pricing.units import INPUT, OUTPUT


class WorstCase:
    def __init__(self, attempt: AttemptRow, item: Reservation, tariff: Tariff | None) -> None:
        self._attempt, self._tariff = attempt, tariff
        self._bounds = item.bounds if isinstance(item, BoundedReservation) else Bounds()

    def micros(self, budget: Cap) -> int:
        attempt, tariff = self._attempt, self._tariff
        output_tokens = attempt.max_output_tokens
        if output_tokens is None:
            output_tokens = settings.HOLD_OUTPUT_TOKENS
        billing = billing_of(attempt.endpoint)
        needed = [INPUT] if tariff is None or self._is_billed_by_tokens(tariff) else []
        if needed and output_tokens and billing.has_output and not billing.free_output:
            needed.append(OUTPUT)
        if (
            tariff is None
            or attempt.currency != budget.currency
            or any(tariff.usual_price(unit) is None for unit in needed)
        ):
            units = " and ".join(unit.label.lower() for unit in needed)
            raise Forbidden(
                f"{budget.title} admits only calls that it can price. Give {attempt.model} a rate "
                f"in {budget.currency}{f', with a price for {units}' if units else ''}.",
                "rate_not_configured",
            )
        input_tokens = attempt.max_input_tokens
        if input_tokens is None:
            input_tokens = settings.HOLD_INPUT_TOKENS
        return tariff.worst_case_micros(input_tokens, output_tokens if billing.has_output else 0)

    def _is_billed_by_tokens(self, tariff: Tariff) -> bool:
        """Each endpoint reports tokens. A call that someone else makes may be billed by other units."""
        attempt = self._attempt
        expects_tokens = attempt.endpoint or attempt.max_input_tokens or attempt.max_output_tokens
        return bool(expects_tokens) or tariff.prices(INPUT) or tariff.prices(OUTPUT)
