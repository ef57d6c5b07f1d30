"""The most that an attempt can cost, which is what it holds of a budget."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from django.conf import settings

from attempts.limits.caps import Cap
from attempts.limits.output_sizes import OutputSize, output_size
from attempts.protocols import billing_of
from attempts.values.bounds import Bounds
from attempts.values.reservation import BoundedReservation, Reservation
from attempts.values.rows import AttemptRow
from costledger.errors import Forbidden
from pricing.models import Rate
from pricing.money import MILLION
from pricing.rates.source import PriceSource
from pricing.tariff import Exact, Tariff
from pricing.units import INPUT, OUTPUT, REQUESTS, Unit

_DEARER_TIERS = ("priority", "fast")


class Price(NamedTuple):
    """Of a call's worst case, in millionths of a micro."""

    fixed: int
    each_output: int

    def micros(self, output_tokens: int) -> int:
        return -(-(self.fixed + output_tokens * self.each_output) // MILLION)

    def output_within(self, micros: int) -> int:
        return max(micros * MILLION - self.fixed, 0) // max(self.each_output, 1)


class WorstCase:
    """Nothing is worked out until a budget asks."""

    def __init__(self, attempt: AttemptRow, item: Reservation, prices: PriceSource) -> None:
        self._attempt, self._prices, self._price = attempt, prices, dict[str, Price]()
        self.bounds = item.bounds if isinstance(item, BoundedReservation) else None

    @property
    def other_models(self) -> tuple[str, ...]:
        return (*self.bounds.fallbacks, *self.bounds.helpers) if self.bounds else ()

    def hold(self, price: Price) -> None:
        attempt, bounds = self._attempt, self.bounds
        capped = attempt.added_cap * bounds.choices if attempt.added_cap and bounds else None
        attempt.hold_micros = price.micros(capped or self.output_tokens)
        # We see how long our own call runs. A batch, an image or speech is not written at that pace.
        if (
            bounds
            and bounds.service_tier != "batch"
            and not billing_of(attempt.endpoint).output_unit
        ):
            attempt.hold_fixed_micros = price.micros(0)
            attempt.hold_per_token = price.each_output * bounds.choices

    @cached_property
    def output_tokens(self) -> int:
        attempt, bounds = self._attempt, self.bounds
        if not billing_of(attempt.endpoint).has_output:
            return 0
        if bounds is None:
            given = attempt.max_output_tokens
            return settings.HOLD_OUTPUT_TOKENS if given is None else given
        uncapped = bounds.uncapped and bounds.uncapped * self.output_size.most
        return (attempt.max_output_tokens or 0) + uncapped

    @cached_property
    def output_size(self) -> OutputSize:
        """Whichever model answers."""
        models = (self._attempt.model, *(self.bounds.fallbacks if self.bounds else ()))
        sizes = [
            output_size(name, getattr(self._rate(name), "max_output_tokens", None))
            for name in models
        ]
        return OutputSize(max(size.most for size in sizes), min(size.accepted for size in sizes))

    def price(self, budget: Cap) -> Price:
        """Raises unless the budget can price the call."""
        if budget.currency not in self._price:
            bounds = self.bounds or Bounds()
            answering = [
                self._price_of(name, budget)
                for name in dict.fromkeys((self._attempt.model, *bounds.fallbacks))
            ]
            columns: Iterable[tuple[int, ...]] = zip(*answering, strict=True)
            fixed, each = (sum(one) if bounds.bills_declined else max(one) for one in columns)
            for helper in filter(self._rate, bounds.helpers):
                fixed += self._helpers_cost(helper)
            self._price[budget.currency] = Price(fixed, each)
        return self._price[budget.currency]

    def _rate(self, model: str) -> Rate | None:
        attempt = self._attempt
        return self._prices.rate_for(
            model, attempt.provider, attempt.started_at, operator_paid=attempt.operator_paid
        )

    @property
    def _input_tokens(self) -> int:
        given = self._attempt.max_input_tokens
        return settings.HOLD_INPUT_TOKENS if given is None else given

    def _dearest(self, tariff: Tariff) -> dict[Unit, Exact]:
        if (bounds := self.bounds) is None:
            return tariff.dearest(self._input_tokens)
        return tariff.dearest(bounds.largest_input, bounds.service_tier, bounds.has_long_cache)

    def _price_of(self, model: str, budget: Cap) -> Price:
        dearest = self._dearest(self._tariff_under(budget, model))
        fixed = sum(
            each * self._quantity(unit) for unit, each in dearest.items() if unit is not OUTPUT
        )
        return Price(math.ceil(fixed), math.ceil(dearest.get(OUTPUT, 0)))

    def _quantity(self, unit: Unit) -> int:
        """One, of a unit of which the request says nothing. A tool that it lacks is not used."""
        if unit is INPUT:
            return self._input_tokens
        if self.bounds is None:
            return 1
        unsaid = self.bounds.calls if unit is REQUESTS or not unit.is_fee else 0
        return self.bounds.units.get(unit.name, unsaid)

    def _helpers_cost(self, model: str) -> int:
        """An advisor, or the model behind an image tool, reads the input once more and answers."""
        rate = self._rate(model)
        dearest = self._dearest(rate.tariff) if rate else {}
        answer = settings.HOLD_OUTPUT_TOKENS * dearest.get(OUTPUT, 0)
        return math.ceil(self._input_tokens * dearest.get(INPUT, 0) + answer)

    def _tariff_under(self, budget: Cap, model: str) -> Tariff:
        rate = self._rate(model)
        needed = self._needed_units(rate.tariff if rate else None)
        if (
            rate is None
            or rate.currency != budget.currency
            or any(rate.tariff.usual_price(unit) is None for unit in needed)
        ):
            units = " and ".join(unit.label.lower() for unit in needed)
            remedy = f"Give {model} a rate in {budget.currency}{f', with a price for {units}' if units else ''}."
            if rate is None and self._is_deployment(model):
                remedy += " Or have the operator say which model it is, with `provider alias`."
        elif (
            self.bounds
            and (tier := self.bounds.service_tier) in _DEARER_TIERS
            and not rate.tariff.prices_tier(tier)
        ):
            remedy = (
                f"Give the rate of {model} prices for the {tier} service tier, or call without it."
            )
        elif self.bounds and self.bounds.bills_declined and not self.bounds.fallbacks:
            remedy = "Name the models to fall back on."
        else:
            return rate.tariff
        raise Forbidden(
            f"{budget.title} admits only calls that it can price. {remedy}", "rate_not_configured"
        )

    def _is_deployment(self, model: str) -> bool:
        provider = self._prices.lists.providers.get(self._attempt.provider)
        return model.startswith("arn:") or (provider is not None and provider.protocol == "azure")

    def _needed_units(self, tariff: Tariff | None) -> list[Unit]:
        if tariff and not self._is_billed_by_tokens(tariff):
            return []
        billing = billing_of(self._attempt.endpoint)
        if not self.output_tokens or billing.free_output:
            return [INPUT]
        is_priced_apart = billing.output_unit and tariff and tariff.prices(billing.output_unit)
        return [INPUT] if is_priced_apart else [INPUT, OUTPUT]

    def _is_billed_by_tokens(self, tariff: Tariff) -> bool:
        """Otherwise the rate must price something that the call is known to use."""
        if tariff.prices(INPUT) or tariff.prices(OUTPUT):
            return True
        attempt = self._attempt
        if self.bounds is None:
            return bool(attempt.endpoint or attempt.max_input_tokens or attempt.max_output_tokens)
        used = (unit for unit in self._dearest(tariff) if unit.name in self.bounds.units)
        return all(unit.is_fee for unit in used)
