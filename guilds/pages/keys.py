from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from costledger import clock
from guilds import keys
from guilds.access import Permission, Principal
from guilds.directory import get_guild
from guilds.models import HOUSE, Attachment, Role
from guilds.pages.forms import Form
from guilds.pages.views import carry_out, guild_page, show


class KeyForm(Form):
    action = "create"
    name = forms.CharField(max_length=48, help_text="Reports show usage under this name.")
    role = forms.ChoiceField(
        choices=[
            (Role.CLIENT, "Client: makes calls"),
            (Role.MODERATOR, "Moderator: reads"),
            (Role.ADMIN, "Admin: does everything"),
        ]
    )


@guild_page("keys", Permission.MANAGE)
def key_list(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild, form, secret = principal.guild, KeyForm(request), None
    if guild.is_house:
        del form.fields["role"]
    if form.is_valid():
        with form.showing_refusals():
            role = form.cleaned_data.get("role", Role.SERVICE)
            secret = keys.create_key(guild.id, form.cleaned_data["name"], role, principal.actor)
    for button, action in (("revoke", _revoke), ("attach", _attach), ("detach", _detach)):
        if button in request.POST:
            return carry_out(request, partial(action, principal, request.POST))
    attached = [each.key for each in Attachment.objects.of(guild.id).select_related("key")]
    may_attach = principal.is_operator and not guild.is_house
    return show(
        request,
        "guilds/keys",
        form=form,
        secret=secret,
        keys=keys.keys_with_standing(guild.id),
        attached=attached,
        attachable=[key for key in keys.live_keys(HOUSE) if key not in attached]
        if may_attach
        else [],
    )


def _revoke(principal: Principal, given: Any) -> str:
    made_at = clock.parse_time(given["made"], "made") if "made" in given else None
    keys.revoke_key(principal.guild.id, given["revoke"], principal.actor, made_at=made_at)
    return f"The key {given['revoke']} is revoked."


def _attach(principal: Principal, given: Any) -> str:
    principal.require_operator("which service keys act in a guild")
    keys.attach_service_key(get_guild(principal.guild.id).id, given["attach"], principal.actor)
    return f"The service key {given['attach']} can now act here."


def _detach(principal: Principal, given: Any) -> str:
    principal.require_operator("which service keys act in a guild")
    keys.detach_service_key(principal.guild.id, given["detach"], principal.actor)
    return f"The service key {given['detach']} can no longer act here."
