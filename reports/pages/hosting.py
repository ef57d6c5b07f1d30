"""The self-hosting report, and its settings and GPU intervals."""

from typing import Any, NamedTuple

import msgspec
from django import forms
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from attempts.hosting import intervals, settings
from attempts.hosting.intervals import Details, Kind, Writer
from attempts.hosting.models import GpuInterval
from costledger import clock, wire
from costledger.errors import Invalid
from costledger.http.api import read_query
from guilds.access import Permission, Principal
from guilds.pages.frame import Form, MomentField, done, guild_page, show
from pricing import figures
from reports.hosting.report import cost_report
from reports.hosting.shapes import CostQuery, CostReport
from reports.hosting.verdict import HEADLINES, figure
from reports.pages.charts import Point, bar_chart, percent

LISTED_INTERVALS = 20


class Volume(NamedTuple):
    label: str
    meaning: str
    answers: str
    share: float


def _volumes(report: CostReport) -> list[Volume]:
    rows = [
        ("Observed", "what the student served", report.observed),
        ("Break-even", "to beat the teacher", report.break_even),
        ("Crossover", "to beat the hosted fallback", report.crossover),
    ]
    top = max(value or 0 for *_, value in rows)
    return [
        Volume(label, meaning, figure(value), max(percent(value, top), 0.4) if value else 0)
        for label, meaning, value in rows
    ]


def _daily_chart(report: CostReport, title: str, field: str) -> Any:
    values = [(day.day, getattr(day, field)) for day in report.daily]
    points = [Point(f"{d.day} {d:%b}", round(v), figure(v), d == clock.today()) for d, v in values]
    return bar_chart(title, points, figures.short_count)


@guild_page("hosting")
def hosting(request: HttpRequest, principal: Principal) -> HttpResponse:
    given = request.GET.copy()
    if not given.get("perHour"):
        given.pop("perHour", None)
    query = read_query(given, CostQuery)
    report = cost_report(principal.guild, query)
    return show(
        request,
        "hosting/report",
        query=query,
        report=report,
        headline=HEADLINES[report.recommendation],
        volumes=_volumes(report),
        charts=[
            _daily_chart(report, "Hours the endpoint was up", "endpoint_hours"),
            _daily_chart(report, "Answers by the student", "student_served"),
        ],
    )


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
    writer, recorded = Writer(guild_id, principal.actor, "page"), GpuInterval.objects.of(guild_id)
    form = SettingsForm(request, initial=msgspec.structs.asdict(settings.cost_settings(guild_id)))
    new, closing = IntervalForm(request), CloseForm(request)
    if form.is_valid():
        with form.showing_refusals():
            settings.change_settings(guild_id, form.as_json(), principal.actor)
            return done(request, "The settings are saved.", reverse("hosting", args=[guild_id]))
    elif new.is_valid():
        with new.showing_refusals():
            given, details = (
                new.cleaned_data,
                wire.decode(new.as_json("kind", "start", "end"), Details),
            )
            if given["end"]:
                intervals.record(
                    writer, given["kind"], given["start"] or clock.now(), given["end"], details
                )
            else:
                intervals.begin(writer, given["kind"], given["start"] or clock.now(), details)
            return done(request, "The interval is recorded.")
    elif closing.is_valid():
        with closing.showing_refusals():
            if not (running := recorded.filter(pk=closing.cleaned_data["interval"]).first()):
                raise Invalid("This guild has no such interval.")
            at = closing.cleaned_data["at"] or clock.now()
            intervals.close(writer, running.kind, at, Details(), only=running.pk)
            return done(request, "The interval is closed.")
    latest = recorded.exclude(ended_at=F("started_at")).order_by(
        F("ended_at").desc(nulls_first=True)
    )[:LISTED_INTERVALS]
    return show(request, "hosting/settings", form=form, new=new, closing=closing, intervals=latest)
