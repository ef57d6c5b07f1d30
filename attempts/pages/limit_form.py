"""The form for one scope's limits."""

from typing import Any

import msgspec
from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from attempts.limits import editing
from attempts.limits.caps import BUDGET_FIELDS, Limits, Policy, Setting
from attempts.limits.mistakes import priced_currencies, refuse_unpriced_currency
from attempts.limits.scopes import Scope, scope_named
from costledger import wire
from guilds.access import Permission, Principal
from guilds.pages.forms import Form, remember_shown
from guilds.pages.numbers import AmountField, CountField, CurrencyField
from guilds.pages.views import done, guild_page, show

_PHRASES = {
    "daily_attempts": "{value:,} attempt{s} a day",
    "daily_budget": "{value} {currency} a day",
    "monthly_budget": "{value} {currency} a month",
    "per_minute": "{value:,} attempt{s} a minute",
    "in_flight": "{value:,} attempt{s} in flight",
    "student_models": "student's models: {value}",
    "tasks": "tasks: {value}",
}
_CHOICES: dict[str, dict[Any, str]] = {
    "uncapped": {"cap": "uncapped calls are capped to fit", "refuse": "uncapped calls must fit"},
    "mode": {"block": "no call passes when full", "student_only": "students pass when full"},
    "training": {True: "may be used for training", False: "not for training"},
}


def describe(setting: Setting) -> str:
    name, value, currency, _ = setting
    if name in _CHOICES:
        return _CHOICES[name][value]
    if isinstance(value, list):
        value = ", ".join(value) or "none"
    return _PHRASES[name].format(value=value, currency=currency, s="" if value == 1 else "s")


def _count(label: str) -> CountField:
    return CountField(label=label, required=False, min_value=0, max_value=wire.MAX_COUNT)


def _choice(label: str, help_text: str = "", **choices: str) -> forms.ChoiceField:
    options = {"": "Default", **choices}
    return forms.ChoiceField(label=label, required=False, help_text=help_text, choices=options)


def _flag(label: str, choices: list[tuple[Any, str]]) -> forms.NullBooleanField:
    return forms.NullBooleanField(label=label, required=False, widget=forms.Select(choices=choices))


class NamesField(forms.CharField):
    """A list, typed with commas between. Nothing typed is None."""

    def __init__(self, label: str) -> None:
        super().__init__(label=label, required=False, help_text="With commas between.")

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.prepare_value(initial), data)

    def clean(self, value: Any) -> list[str] | None:
        return [name.strip() for name in super().clean(value).split(",") if name.strip()] or None


class LimitsForm(Form):
    daily_attempts = _count("Attempts a day")
    daily_budget = AmountField("Money a day")
    monthly_budget = AmountField("Money a month")
    currency = CurrencyField(required=False, max_length=3, help_text="A budget needs one.")
    uncapped = _choice(
        "Uncapped calls over budget",
        "Those that set no maximum for their output, and might not fit.",
        cap="Cap their output",
        refuse="Refuse them",
    )
    mode = _choice(
        "When a quota or budget is full", block="Refuse calls", student_only="Admit students only"
    )
    student_models = NamesField("The student's models")
    per_minute = _count("Attempts a minute")
    in_flight = _count("Attempts in flight")
    tasks = NamesField("Allowed tasks")
    training = _flag(
        "Traffic may be used for training", [("", "Default"), (True, "Yes"), (False, "No")]
    )
    exempt = _flag("Default limits", [("", "Take them"), (True, "Exempt: take none")])

    def __init__(self, request: HttpRequest, policy: Policy, scope: Scope) -> None:
        super().__init__(request, initial=msgspec.structs.asdict(policy.set_on(scope)))
        self.fields = {name: field for name, field in self.fields.items() if name in scope.fields}
        remember_shown(self)
        self._explain(
            "student_models",
            "Only these are admitted as students. Left empty, the cheapest is filled in.",
        )
        if priced := priced_currencies(scope):
            self._explain("currency", f"The rates are in {' and '.join(sorted(priced))}.")
        usual = {"uncapped": "Default: cap them.", "mode": "Default: refuse calls."}
        defaults = policy.defaults_of(scope).items()
        inherited = {name: f"Default: {describe(setting)}." for name, setting in defaults}
        for name, text in (usual | inherited).items():
            self._explain(name, text)

    @property
    def sets_a_budget(self) -> bool:
        has_one = any(self.cleaned_data.get(name) is not None for name in BUDGET_FIELDS)
        is_changed = not {"currency", *BUDGET_FIELDS}.isdisjoint(self.changed_data)
        return has_one and is_changed and bool(self.cleaned_data["currency"])

    def _explain(self, name: str, text: str) -> None:
        self.fields[name].help_text = f"{self.fields[name].help_text} {text}".strip()


@guild_page("limits", Permission.MANAGE)
def edit_limits(request: HttpRequest, principal: Principal, scope_name: str) -> HttpResponse:
    guild_id = principal.guild.id
    scope = scope_named(guild_id, scope_name)
    editing.require_may_change(principal, scope)
    form = LimitsForm(request, Policy.of(guild_id), scope)
    if form.is_valid():
        with form.showing_refusals():
            if form.sets_a_budget:
                refuse_unpriced_currency(scope, form.cleaned_data["currency"].upper())
            untouched = form.fields.keys() - form.changed_data
            editing.change_limits(principal, scope, form.changes(Limits, *untouched))
            return done(request, "The limits are saved.", reverse("limits", args=[guild_id]))
    return show(request, "limits/edit", form=form, scope=scope)
