"""The settings and GPU intervals of the self-hosting report."""

from datetime import datetime

import msgspec
from django import forms
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from attempts.hosting import corrections, intervals, settings
from attempts.hosting.corrections import Correction
from attempts.hosting.intervals import Author, Details, Kind
from attempts.hosting.models import GpuInterval
from costledger import clock, wire
from costledger.errors import Conflict, Invalid
from guilds.access import Permission, Principal
from guilds.models import Provider
from guilds.pages.forms import Form, MomentField, remember_shown, untouched
from guilds.pages.numbers import AmountField, CountField, CurrencyField
from guilds.pages.views import carry_out, done, guild_page, show
from pricing.figures import moment, price

LISTED_INTERVALS = 20


def _gpu_price(label: str, help_text: str = "") -> AmountField:
    return AmountField(label, help_text, max_value=1000)


def _provider(label: str) -> forms.CharField:
    return forms.CharField(
        label=label,
        required=False,
        max_length=64,
        widget=forms.TextInput({"list": "providers"}),
        help_text="Needed for a list price, or a rate for one provider.",
    )


class SettingsForm(Form):
    action = "settings"
    teacher_model = forms.CharField(required=False, help_text="The dear, hosted model.")
    teacher_provider = _provider("Teacher's provider")
    fallback_model = forms.CharField(required=False, help_text="A hosted model like your student.")
    fallback_provider = _provider("Fallback's provider")
    currency = CurrencyField(required=False, max_length=3)
    headline = forms.ChoiceField(choices=[("per_token", "Per token"), ("gpu_hours", "GPU hours")])
    endpoint_per_hour = _gpu_price("Endpoint, each GPU-hour")
    job_per_hour = _gpu_price("Jobs, each GPU-hour")
    gpus = CountField(label="GPUs", min_value=1, max_value=1024)
    prices_confirmed = forms.BooleanField(label="I have checked these prices", required=False)


class IntervalForm(Form):
    action = "interval"
    kind = forms.ChoiceField(choices=Kind.choices)
    start = MomentField("From (UTC)", help_text="Empty is now.")
    end = MomentField("Until (UTC)", help_text="Empty if it is still running.")
    per_hour = _gpu_price("Each GPU-hour", "Empty takes the price in the settings.")
    gpus = CountField(label="GPUs", required=False, min_value=1, max_value=1024)
    note = forms.CharField(required=False, max_length=500)


class CloseForm(Form):
    action = "close"
    interval = forms.IntegerField(min_value=0, max_value=wire.MAX_COUNT)
    at = MomentField("At")


@guild_page("hosting", Permission.MANAGE)
def hosting_settings(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id = principal.guild.id
    author = Author(guild_id, principal.actor, "page")
    form = SettingsForm(request, initial=msgspec.structs.asdict(settings.cost_settings(guild_id)))
    remember_shown(form)
    new, closing = IntervalForm(request), CloseForm(request)
    if form.is_valid():
        with form.showing_refusals():
            changes = form.changes(settings.CostSettings, *untouched(form))
            settings.change_settings(principal, changes)
            return done(request, "The settings are saved.", reverse("hosting", args=[guild_id]))
    elif new.is_valid():
        with new.showing_refusals():
            return done(request, f"Recorded: {_describe(_record(author, new))}.")
    elif closing.is_valid():
        with closing.showing_refusals():
            return carry_out(request, lambda: _close(author, **closing.cleaned_data))
    latest = intervals.listed(guild_id).order_by(F("ended_at").desc(nulls_first=True), "-pk")
    return show(
        request,
        "hosting/settings",
        form=form,
        new=new,
        closing=closing,
        providers=Provider.objects.all(),
        page=Paginator(latest, LISTED_INTERVALS).get_page(request.GET.get("page")),
    )


def _record(author: Author, form: IntervalForm) -> GpuInterval:
    given, details = form.cleaned_data, form.changes(Details, "kind", "start", "end").values
    if given["end"] is None:
        return intervals.begin(author, given["kind"], given["start"] or clock.now(), details)
    if given["start"] is None:
        raise Invalid("An interval that has ended needs its start.")
    return intervals.record(author, given["kind"], given["start"], given["end"], details)


def _close(author: Author, interval: int, at: datetime | None) -> str:
    kind = intervals.get_interval(author.guild_id, interval).kind
    closed = intervals.close(author, kind, at or clock.now(), Details(), only=interval)
    if not closed:
        raise Conflict("interval_closed", "That interval had ended already, and is unchanged.")
    return f"Closed: {_describe(closed[0])}."


def _describe(interval: GpuInterval) -> str:
    until = f"to {moment(interval.ended_at)}" if interval.ended_at else "and still running"
    hourly = f"{price(interval.per_hour_micros)} {interval.currency}".strip()
    kind = interval.get_kind_display().lower()
    return f"{kind} at {hourly} a GPU-hour, from {moment(interval.started_at)} {until}"


class CorrectionForm(Form):
    action = "correct"
    start = MomentField("From (UTC)")
    end = MomentField("Until (UTC)", help_text="Empty if it is still running.")
    per_hour = _gpu_price("Each GPU-hour")
    currency = forms.CharField(required=False, max_length=3)
    gpus = CountField(label="GPUs", min_value=1, max_value=1024)
    note = forms.CharField(required=False, max_length=500)

    def __init__(self, request: HttpRequest, interval: GpuInterval) -> None:
        terms = intervals.terms_of(interval)
        times = {"start": interval.started_at, "end": interval.ended_at}
        super().__init__(request, initial=terms | times | {"per_hour": terms["perHour"]})
        remember_shown(self)
        self.fields["start"].required = self.fields["per_hour"].required = True
        for name in times:
            self.fields[name].widget.attrs["step"] = 1  # Show the seconds that it has.

    def clean(self) -> None:
        for name in ("start", "end"):
            if at := self.cleaned_data.get(name):
                self.cleaned_data[name] = clock.format_time(at)


@guild_page("hosting", Permission.MANAGE)
def edit_interval(request: HttpRequest, principal: Principal, id: int) -> HttpResponse:
    author = Author(principal.guild.id, principal.actor, "page")
    interval = intervals.get_interval(author.guild_id, id)
    form, back = (
        CorrectionForm(request, interval),
        reverse("hosting-settings", args=[author.guild_id]),
    )
    if form.is_valid():
        with form.showing_refusals():
            corrected = corrections.correct(author, id, form.changes(Correction, *untouched(form)))
            return done(request, f"Saved: {_describe(corrected)}.", back)
    elif "void" in request.POST:
        return done(request, f"Voided: {_describe(corrections.void(author, id))}.", back)
    return show(request, "hosting/interval", form=form, interval=interval)
