"""The settings and GPU intervals of the self-hosting report."""

import msgspec
from django import forms
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from attempts.hosting import intervals, settings
from attempts.hosting.intervals import Author, Details, Kind
from attempts.hosting.models import GpuInterval
from costledger import clock, wire
from costledger.errors import Invalid
from guilds.access import Permission, Principal
from guilds.pages.forms import Form, MomentField
from guilds.pages.views import done, guild_page, show

LISTED_INTERVALS = 20


def _gpu_price(label: str, help_text: str = "") -> forms.DecimalField:
    return forms.DecimalField(
        label=label,
        help_text=help_text,
        required=False,
        min_value=0,
        max_value=1000,
        decimal_places=6,
    )


class SettingsForm(Form):
    action = "settings"
    teacher_model = forms.CharField(required=False, help_text="The dear, hosted model.")
    fallback_model = forms.CharField(required=False, help_text="A hosted model like your student.")
    currency = forms.CharField(required=False, max_length=3)
    headline = forms.ChoiceField(choices=[("per_token", "Per token"), ("gpu_hours", "GPU hours")])
    endpoint_per_hour = _gpu_price("Endpoint, each GPU-hour")
    job_per_hour = _gpu_price("Jobs, each GPU-hour")
    gpus = forms.IntegerField(label="GPUs", min_value=1, max_value=1024)
    prices_confirmed = forms.BooleanField(label="I have checked these prices", required=False)


class IntervalForm(Form):
    action = "interval"
    kind = forms.ChoiceField(choices=Kind.choices)
    start = MomentField("From (UTC)", help_text="Empty is now.")
    end = MomentField("Until (UTC)", help_text="Empty if it is still running.")
    per_hour = _gpu_price("Each GPU-hour", "Empty takes the price in the settings.")
    gpus = forms.IntegerField(label="GPUs", required=False, min_value=1, max_value=1024)
    note = forms.CharField(required=False, max_length=500)


class CloseForm(Form):
    action = "close"
    interval = forms.IntegerField(min_value=0, max_value=wire.MAX_COUNT)
    at = MomentField("At")


@guild_page("hosting", Permission.MANAGE)
def hosting_settings(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id = principal.guild.id
    author, recorded = Author(guild_id, principal.actor, "page"), GpuInterval.objects.of(guild_id)
    form = SettingsForm(request, initial=msgspec.structs.asdict(settings.cost_settings(guild_id)))
    new, closing = IntervalForm(request), CloseForm(request)
    if form.is_valid():
        with form.showing_refusals():
            settings.change_settings(principal, form.changes(settings.CostSettings))
            return done(request, "The settings are saved.", reverse("hosting", args=[guild_id]))
    elif new.is_valid():
        with new.showing_refusals():
            given, details = (
                new.cleaned_data,
                new.changes(Details, "kind", "start", "end").values,
            )
            if given["end"]:
                intervals.record(
                    author, given["kind"], given["start"] or clock.now(), given["end"], details
                )
            else:
                intervals.begin(author, given["kind"], given["start"] or clock.now(), details)
            return done(request, "The interval is recorded.")
    elif closing.is_valid():
        with closing.showing_refusals():
            if not (running := recorded.filter(pk=closing.cleaned_data["interval"]).first()):
                raise Invalid("This guild has no such interval.")
            at = closing.cleaned_data["at"] or clock.now()
            intervals.close(author, running.kind, at, Details(), only=running.pk)
            return done(request, "The interval is closed.")
    latest = recorded.exclude(ended_at=F("started_at")).order_by(
        F("ended_at").desc(nulls_first=True)
    )[:LISTED_INTERVALS]
    return show(request, "hosting/settings", form=form, new=new, closing=closing, intervals=latest)
