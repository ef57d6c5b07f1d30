"""The Limits page: how full each limit is, what it refused, and who was told."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from attempts.alerts import channels
from attempts.alerts.models import AlertChannel
from attempts.alerts.trial import send_test_alert
from attempts.ledger.holds import release_ended_holds, release_hold, stuck_holds
from attempts.limits import status
from attempts.limits.caps import Policy
from attempts.limits.mistakes import warnings
from attempts.limits.models import Event
from attempts.limits.refusals import recent_refusals
from attempts.limits.scopes import Ceiling, Deployment, Scope, editable_scopes, scopes_in_force
from attempts.pages.limit_form import describe
from costledger import wire
from costledger.errors import Invalid, LimitReached
from guilds.access import Principal
from guilds.pages.forms import Form
from guilds.pages.views import done, guild_page, show

EVENTS_PER_PAGE = 20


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
            channels.set_channel(
                guild_id, kind := channels.kind_of(address), address, principal.actor
            )
            return done(request, f"Alerts will go to this {kind}. Send a test to be sure.")
    elif response := _answer_button(request, principal):
        return response
    policy, refusals = Policy.of(guild_id), recent_refusals(guild_id)
    events = Event.objects.of(guild_id).order_by("-at", "-pk")
    listed, shows_gpus = Q(delivery=Event.Delivery.LISTED), request.GET.get("events") == "gpu"
    pages = Paginator(events.filter(listed if shows_gpus else ~listed), EVENTS_PER_PAGE)
    return show(
        request,
        "limits/limits",
        form=form,
        warnings=warnings(policy, guild_id),
        gauges=status.gauges(guild_id),
        refusals=refusals,
        holds=stuck_holds(guild_id),
        scopes=list(_scope_rows(principal, policy)),
        page=pages.get_page(request.GET.get("page")),
        shows_gpus=shows_gpus,
        has_gpu_events=events.filter(listed).exists(),
        channels=AlertChannel.objects.of(guild_id).order_by("-kind"),
        percents=settings.ALERT_PERCENTS,
    )


def _answer_button(request: HttpRequest, principal: Principal) -> HttpResponse | None:
    if request.POST.get("remove") in AlertChannel.Kind.values:
        channels.remove_channel(principal.guild.id, request.POST["remove"], principal.actor)
        return done(request, "Alerts will no longer go there.")
    if "release" in request.POST:
        release_hold(principal, wire.convert(request.POST["release"], UUID))
        return done(request, "The hold is released.")
    if "release_all" in request.POST:
        outcome = release_ended_holds(principal)
        news = (
            f"{outcome.released:,} {'hold is' if outcome.released == 1 else 'holds are'} released."
        )
        rest = " The rest are the operator's to release." if outcome.left_to_operator else ""
        return done(request, news + rest)
    if "test" in request.POST:
        _test_alerts(request, principal)
        return HttpResponseRedirect(request.path)
    return None


def _test_alerts(request: HttpRequest, principal: Principal) -> None:
    try:
        for channel in send_test_alert(principal).channels:
            if channel.delivered:
                messages.success(request, f"The test was sent by {channel.kind}.")
            else:
                messages.error(request, f"The {channel.kind} failed. {channel.failure}")
    except (Invalid, LimitReached) as refusal:
        messages.error(request, refusal.detail)


class ScopeRow(NamedTuple):
    scope: Scope
    limits: dict[str, list[str]]  # By where they come from. Its own are under "".
    is_exempt: bool
    may_edit: bool


def _scope_rows(principal: Principal, policy: Policy) -> Iterator[ScopeRow]:
    """What this person may set, and whatever else can stop one of the guild's calls."""
    guild_id = principal.guild.id
    editable = editable_scopes(guild_id)
    in_force = scopes_in_force(guild_id)
    for scope in dict.fromkeys(editable + in_force):
        may_set = scope in editable and (principal.is_operator or not scope.operator_only)
        limits = defaultdict(list)
        for setting in policy.in_force(scope).values():
            source = "" if setting.source == scope else setting.source.as_source
            limits[source].append(describe(setting))
        if may_set or (limits and scope in in_force):
            is_exempt, may_edit = (
                bool(policy.set_on(scope).exempt),
                may_set and principal.may_manage,
            )
            yield ScopeRow(scope, dict(sorted(limits.items())), is_exempt, may_edit)
    if Ceiling(guild_id) in in_force and any(policy.caps(Deployment())):
        secret = {Deployment().as_source: ["a limit whose figures only the operator sees"]}
        yield ScopeRow(Deployment(), secret, is_exempt=False, may_edit=False)
