"""Limits that would not do what whoever set them meant."""

from itertools import islice

from attempts.limits.caps import Cap, Policy
from attempts.limits.scopes import Scope, scopes_in_force
from costledger import clock
from costledger.errors import Invalid
from guilds.models import HOUSE, Provider
from pricing.models import Rate
from pricing.rates.book import latest_rates
from pricing.rates.list_prices import ListPrices
from pricing.units import INPUT, OUTPUT

LIST_CURRENCY = "USD"


def priced_currencies(scope: Scope) -> set[str]:
    """The currencies in which a call that this scope counts can have a price."""
    if scope.operator_paid_only:
        rates = latest_rates(HOUSE)
    elif scope.guild_id == HOUSE:  # A service key may use any guild's own credential and rates.
        rates = Rate.across_guilds.filter(withdrawal__isnull=True)
    else:
        rates = latest_rates(scope.guild_id)
    typed = set(
        rates.filter(withdrawal__isnull=True)
        .order_by()
        .values_list("currency", flat=True)
        .distinct()
    )
    has_list_prices = Provider.objects.filter(list_prices=True).exists()
    return typed | {LIST_CURRENCY} if has_list_prices else typed


def refuse_unpriced_currency(scope: Scope, currency: str) -> None:
    """For a person at a form. A script may well set its budget first, and its rates next."""
    priced = priced_currencies(scope)
    if priced and currency not in priced:
        raise Invalid(
            f"A budget in {currency} would refuse every call, because the rates are in "
            f"{' and '.join(sorted(priced))}. Use the rates' currency, or first add a rate in "
            f"{currency}.",
            "rate_not_configured",
        )


def likely_students(scope: Scope) -> list[str]:
    """The cheapest model that has a typed rate for input and output, and is in no price list."""
    lists = ListPrices()
    rates = latest_rates(HOUSE if scope.operator_paid_only else scope.guild_id)
    prices = {
        rate.model: [rate.tariff.usual_price(unit) for unit in (INPUT, OUTPUT)] for rate in rates
    }
    priced = {model: sum(filter(None, both)) for model, both in prices.items() if None not in both}
    cheapest_first = sorted(priced, key=priced.__getitem__)
    unlisted = (
        model
        for model in cheapest_first
        if not any(lists.in_force(model, each, clock.now()) for each in lists.providers)
    )
    return list(islice(unlisted, 1))


def lacks_students(policy: Policy, scope: Scope) -> bool:
    is_student_only = policy.value_of(scope, "mode") == "student_only"
    return is_student_only and not policy.value_of(scope, "student_models")


def warnings(policy: Policy, guild_id: str) -> list[str]:
    """What is wrong now. Rates and other scopes' limits can change after a limit is set."""
    scopes = scopes_in_force(guild_id)
    priced_for = {scope.operator_paid_only: scope for scope in scopes}
    priced = {kind: priced_currencies(scope) for kind, scope in priced_for.items()}
    budgets = {scope: [cap for cap in policy.caps(scope) if cap.currency] for scope in scopes}
    found = []
    for scope in scopes:
        for cap in budgets[scope]:
            if cap.currency not in priced[scope.operator_paid_only]:
                found.append(f"{cap.title} refuses every call: no rate is in {cap.currency}.")
            elif other := _in_another_currency(cap, budgets[scopes[0]] + budgets[scope]):
                found.append(
                    f"{cap.title} is in {cap.currency}, and {other.title[0].lower()}"
                    f"{other.title[1:]} is in {other.currency}. No call can pass both."
                )
        if lacks_students(policy, scope):
            found.append(f"{scope.possessive} limits admit no student: no model is named as one.")
    return found


def _in_another_currency(cap: Cap, others: list[Cap]) -> Cap | None:
    """Of the budgets before it, so that a pair is told of once."""
    earlier = others[: others.index(cap)]
    return next((other for other in earlier if other.currency != cap.currency), None)
