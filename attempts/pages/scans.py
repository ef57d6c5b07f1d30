from collections import defaultdict
from typing import Literal
from uuid import UUID

import msgspec
from django import forms
from django.http import HttpRequest, HttpResponse

from attempts.evaluations import scans
from attempts.ledger.models import Total
from attempts.ledger.tallies import tally
from costledger import wire
from guilds.access import Permission, Principal
from guilds.pages.forms import Form, MomentField
from guilds.pages.numbers import CountField
from guilds.pages.views import carry_out, done, guild_page, show


class ScanForm(Form):
    action = "open"
    label = forms.CharField(max_length=100)
    ceiling = CountField(label="Most attempts", min_value=1, max_value=scans.MAX_CEILING)
    cutoff = MomentField("Messages before (UTC)", "Empty is now.")


class _Change(msgspec.Struct):
    scan: UUID
    state: Literal["open", "paused", "cancelled"]


@guild_page("scans", Permission.MANAGE)
def scan_list(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, form = principal.guild.id, ScanForm(request)
    if form.is_valid():
        with form.showing_refusals():
            scans.open_scan(guild_id, actor=principal.actor, **form.cleaned_data)
            return done(request, "The scan is open. Your bot finds it at GET /scans.")
    elif "scan" in request.POST:
        return carry_out(request, lambda: _change_state(request, principal))
    listed, costs = scans.recent_scans(guild_id), defaultdict(list)
    for each in tally(Total.objects.of(guild_id).filter(scan_id__isnull=False), "scan_id"):
        costs[each.key].append(each)
    made = scans.attempts_made(listed)
    rows = [(scan, count, costs[scan.id]) for scan, count in zip(listed, made, strict=True)]
    return show(request, "limits/scans", form=form, rows=rows)


def _change_state(request: HttpRequest, principal: Principal) -> str:
    change = wire.convert(request.POST.dict(), _Change)
    scan = scans.set_state(principal.guild.id, change.scan, change.state, principal.actor)
    return f"{scan.label} is {scan.state}."
