"""The form for one rate: its common prices, and a row for each other line."""

from decimal import Decimal
from typing import Any, get_args

from django import forms
from django.http import HttpRequest

from costledger import wire
from costledger.errors import Invalid
from guilds.pages.forms import Form, MomentField
from guilds.pages.numbers import AmountField, CountField
from pricing.pages.rate_values import Values
from pricing.rates.shapes import (
    MAX_LINES,
    MAX_PER,
    SHORT_FIELDS,
    RateLine,
    RateTerms,
    ServiceTier,
    hours_as_typed,
)
from pricing.units import UNITS, per_text


def _count(label: str, least: int = 0, most: int = wire.MAX_COUNT, **more: Any) -> CountField:
    return CountField(label=label, required=False, min_value=least, max_value=most, **more)


def _hidden_number() -> forms.IntegerField:
    return forms.IntegerField(
        required=False, min_value=0, max_value=wire.MAX_COUNT, widget=forms.HiddenInput
    )


def _amount(number: Decimal | None) -> str | None:
    return None if number is None else f"{abs(number):f}"


class LineForm(forms.Form):
    unit = forms.ChoiceField(
        required=False,
        choices=[("", ""), *((n, f"{u.label}, {per_text(u.per)}") for n, u in UNITS.items())],
    )
    price = AmountField("Price")
    per = _count("Or per", 1, MAX_PER)
    above = _count("Above tokens")
    service_tier = forms.ChoiceField(
        required=False,
        choices=[("", "Standard"), *((t, t.capitalize()) for t in get_args(ServiceTier))],
    )
    region = forms.CharField(required=False, max_length=64)
    hours = forms.CharField(label="Hours (UTC)", required=False)

    line: RateLine | None = None

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors or not given or not (given["unit"] or given["price"] is not None):
            return
        for name in ("unit", "price"):
            if given[name] in ("", None):
                raise forms.ValidationError({name: "A line needs both a unit and a price."})
        when = {
            "serviceTier": given["service_tier"] or None,
            "region": given["region"] or None,
            "hours": hours_as_typed(given["hours"]) or None,
        }
        fields = {name: given[name] for name in ("unit", "per", "above")}
        try:
            self.line = wire.convert(
                fields | {"price": _amount(given["price"]), "when": when}, RateLine
            )
        except Invalid as refusal:
            path, _, problem = refusal.detail.partition(": ")
            name = path.removeprefix("when.")
            is_of_a_field = name in self.fields
            raise forms.ValidationError(
                {name: problem} if is_of_a_field else problem or path
            ) from None


LineFormSet = forms.formset_factory(LineForm, extra=1, max_num=MAX_LINES, validate_max=True)


class RateForm(Form):
    seen = _hidden_number()  # The version of the rate's timeline that the page showed.
    filled_from = _hidden_number()  # The id of the revision, perhaps the operator's or a list's.
    replacing = _hidden_number()  # The number of the revision that is being edited, if any.
    model = forms.CharField(
        max_length=200,
        help_text="Exactly as requests name it.",
        widget=forms.TextInput({"list": "models"}),
    )
    provider = forms.CharField(
        max_length=64,
        required=False,
        help_text="Empty is any provider.",
        widget=forms.TextInput({"list": "providers"}),
    )
    currency = forms.RegexField(
        "^[A-Za-z]{3}$", strip=True, error_messages={"invalid": "Give a code such as USD."}
    )
    effective_at = MomentField(
        "Effective from (UTC)", "Empty is now. Recorded attempts never change."
    )
    tier_above = _count("Above this many input tokens")
    max_output_tokens = _count("Most output tokens", help_text="The model's own maximum, if known.")
    note = forms.CharField(max_length=500, required=False, help_text="Where the price comes from.")

    def __init__(self, request: HttpRequest, values: Values) -> None:
        super().__init__(request)
        for unit, name in SHORT_FIELDS.items():
            label = unit.label.removesuffix(" tokens")
            self.fields[name], self.fields[f"tier_{name}"] = AmountField(label), AmountField(label)
        self._fill(values)

    def _fill(self, values: Values) -> None:
        self.initial = {name: value for name, value in values.items() if isinstance(name, str)}
        lines = [row for key, row in values.items() if isinstance(key, tuple) and row]
        has_rows = self.is_bound and "lines-TOTAL_FORMS" in self.data
        self.lines = LineFormSet(
            self.data if has_rows else None,
            prefix="lines",
            initial=None if has_rows else lines,
            form_kwargs={"label_suffix": ""},
        )

    def start_again(self, values: Values) -> None:
        """Show these in place of what was sent."""
        self.is_bound = False
        self._fill(values)

    def fix_names(self) -> None:
        for name in ("model", "provider"):
            self.fields[name].widget = forms.TextInput({"readonly": True, "placeholder": "Any"})
            self.fields[name].help_text = ""

    def is_valid(self) -> bool:
        return super().is_valid() and (not self.lines.is_bound or self.lines.is_valid())

    def price_fields(self, prefix: str = "") -> list[forms.BoundField]:
        return [self[prefix + name] for name in SHORT_FIELDS.values()]

    def tier_fields(self) -> list[forms.BoundField]:
        return self.price_fields("tier_")

    def terms(self) -> RateTerms:
        given = self.cleaned_data

        def prices(prefix: str) -> dict[str, Any]:
            amounts = ((name, _amount(given[prefix + name])) for name in SHORT_FIELDS.values())
            return {wire.camel(name): amount for name, amount in amounts if amount is not None}

        tier, lines = prices("tier_"), [row.line for row in self.lines if row.line]
        if (tier or given["tier_above"] is not None) and (
            given["tier_above"] is None or "perMillion" not in tier
        ):
            raise Invalid("A tier needs both its number of tokens and its input price.")
        if not (lines or "perMillion" in prices("")):
            raise Invalid("Give an input price, or a line for what this model is billed by.")
        fields = prices("") | {
            "model": given["model"],
            "provider": given["provider"] or None,
            "currency": given["currency"].upper(),
            "effectiveAt": given["effective_at"] and given["effective_at"].isoformat(),
            "note": given["note"],
            "maxOutputTokens": given["max_output_tokens"],
            "tier": tier | {"above": given["tier_above"]} if tier else None,
            "lines": lines,
        }
        return wire.convert(fields, RateTerms)
