from uuid import UUID

import msgspec
from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from attempts.alerts import channels
from attempts.alerts.models import AlertChannel
from attempts.ledger.holds import release_hold, stuck_holds
from attempts.limits import editing, status
from attempts.limits.caps import Limits, Policy
from attempts.limits.models import Event
from attempts.limits.scopes import editable_scopes, scope_named
from costledger import wire
from guilds.access import Permission, Principal
from guilds.pages.forms import Form
from guilds.pages.views import done, guild_page, show

LISTED_EVENTS = 50


class ChannelForm(Form):
    action = "channel"
    address = forms.CharField(
        label="Discord or Slack webhook",
        max_length=1000,
        help_text="Stored encrypted. Alerts ping nobody.",
    )


@guild_page("limits")
def limit_list(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, form = principal.guild.id, ChannelForm(request)
    if settings.SENDS_EMAIL:
        form.fields["address"].label = "Discord or Slack webhook, or email address"
    if form.is_valid():
        with form.showing_refusals():
            address = form.cleaned_data["address"]
            kind = AlertChannel.Kind.WEBHOOK if "://" in address else AlertChannel.Kind.EMAIL
            channels.set_channel(guild_id, kind, address, principal.actor)
            return done(request, f"Alerts will go to this {kind}.")
    elif request.POST.get("remove") in AlertChannel.Kind.values:
        channels.remove_channel(guild_id, request.POST["remove"], principal.actor)
        return done(request, "Alerts will no longer go there.")
    elif "release" in request.POST:
        release_hold(principal, wire.convert(request.POST["release"], UUID))
        return done(request, "The hold is released.")
    policy = Policy.of(guild_id)
    return show(
        request,
        "limits/limits",
        form=form,
        gauges=status.gauges(guild_id),
        refusals=status.refusals_today(guild_id),
        holds=stuck_holds(guild_id),
        scopes=[
            (scope.name, str(scope), _describe(policy.set_on(scope)))
            for scope in editable_scopes(guild_id)
            if principal.is_operator or not scope.operator_only
        ],
        events=Event.objects.of(guild_id).order_by("-at", "-pk")[:LISTED_EVENTS],
        channels=AlertChannel.objects.of(guild_id),
        percents=settings.ALERT_PERCENTS,
    )


def _describe(limits: Limits) -> str:
    values = {name: v for name, v in msgspec.to_builtins(limits).items() if v is not None}
    phrases = {
        "dailyAttempts": "{:,} attempts a day",
        "dailyBudget": "{} {currency} a day",
        "monthlyBudget": "{} {currency} a month",
        "perMinute": "{:,} a minute",
        "inFlight": "{:,} in flight",
    }
    parts = [
        text.format(values[name], **values) for name, text in phrases.items() if name in values
    ]
    if "tasks" in values:
        parts.append(f"tasks: {', '.join(values['tasks']) or 'none'}")
    if values.get("mode") == "student_only":
        parts.append("then students only")
    if values.get("training"):
        parts.append("may be used for training")
    return ", ".join(parts)


def _count(label: str) -> forms.IntegerField:
    return forms.IntegerField(label=label, required=False, min_value=0, max_value=wire.MAX_COUNT)


def _budget(label: str) -> forms.DecimalField:
    return forms.DecimalField(
        label=label, required=False, min_value=0, max_digits=15, decimal_places=6
    )


class LimitsForm(Form):
    daily_attempts = _count("Attempts a day")
    daily_budget = _budget("Money a day")
    monthly_budget = _budget("Money a month")
    currency = forms.CharField(required=False, max_length=3, help_text="A budget needs one.")
    mode = forms.ChoiceField(
        label="When a quota or budget is full",
        required=False,
        choices=[
            ("", "Default"),
            ("block", "Refuse calls"),
            ("student_only", "Admit students only"),
        ],
    )
    per_minute = _count("Attempts a minute")
    in_flight = _count("Attempts in flight")
    tasks = forms.CharField(label="Allowed tasks", required=False, help_text="With commas between.")
    training = forms.NullBooleanField(
        label="Traffic may be used for training",
        widget=forms.Select(choices=[("", "Default"), (True, "Yes"), (False, "No")]),
    )

    def clean_tasks(self) -> list[str] | None:
        return [
            task.strip() for task in self.cleaned_data["tasks"].split(",") if task.strip()
        ] or None


@guild_page("limits", Permission.MANAGE)
def edit_limits(request: HttpRequest, principal: Principal, scope_name: str) -> HttpResponse:
    guild_id = principal.guild.id
    scope = scope_named(guild_id, scope_name)
    editing.require_may_change(principal, scope)
    current = editing.get_limits(scope)
    initial = msgspec.structs.asdict(current) | {"tasks": ", ".join(current.tasks or ())}
    form = LimitsForm(request, initial=initial)
    form.fields = {name: field for name, field in form.fields.items() if name in scope.fields}
    if form.is_valid():
        with form.showing_refusals():
            untouched = form.fields.keys() - form.changed_data
            editing.change_limits(principal, scope, form.changes(Limits, *untouched))
            return done(request, "The limits are saved.", reverse("limits", args=[guild_id]))
    return show(request, "limits/edit", form=form, subject=str(scope))
