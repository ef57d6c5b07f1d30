from collections import defaultdict
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from attempts.intake.credential_check import validate_credential
from attempts.values.completion import AUTHENTICATION_FAILED
from guilds import providers
from guilds.access import Permission, Principal
from guilds.models import Credential, Provider
from guilds.pages.forms import Form
from guilds.pages.views import done, guild_page, show


class Row(NamedTuple):
    credential: Credential
    is_default: bool
    next_default: Provider | None  # Of its protocol, should the default be removed.


class CredentialForm(Form):
    action = "store"
    provider = forms.ModelChoiceField(
        Provider.objects.all(), to_field_name="name", empty_label=None
    )
    secret = forms.CharField(
        label="The provider's key",
        widget=forms.PasswordInput({"autocomplete": "off"}),
        required=False,
        help_text="Stored encrypted, and never shown again. A local server may need none.",
    )


class TestForm(Form):
    action = "test"
    provider = forms.CharField()
    model = forms.CharField(required=False)


@guild_page("credentials", Permission.MANAGE)
def credentials(request: HttpRequest, principal: Principal) -> HttpResponse:
    guild_id, test = principal.guild.id, TestForm(request)
    form = CredentialForm(request, initial={"provider": request.GET.get("provider")})
    if form.is_valid():
        with form.showing_refusals():
            name = form.cleaned_data["provider"].name
            providers.set_credential(guild_id, name, form.cleaned_data["secret"], principal.actor)
            return done(request, f"The credential for {name} is stored.")
    elif test.is_valid() and not principal.guild.is_house:
        with test.showing_refusals():
            name = test.cleaned_data["provider"]
            attempt = validate_credential(principal, name, test.cleaned_data["model"])
            if attempt.outcome == "success":
                return done(request, f"{name} accepted the credential.")
            if attempt.error == AUTHENTICATION_FAILED:
                messages.error(request, f"{name} rejected the credential.")
            else:
                messages.error(
                    request, f"The call failed ({attempt.error}), which may not be the key's fault."
                )
    elif "default" in request.POST:
        providers.make_default(guild_id, request.POST["default"], principal.actor)
        return done(request, f"{request.POST['default']} is now the default.")
    elif "remove" in request.POST:
        providers.remove_credential(guild_id, request.POST["remove"], principal.actor)
        return done(request, "The credential is removed.")
    return show(
        request,
        "guilds/credentials",
        form=form,
        test=test,
        has_providers=Provider.objects.exists(),
        rows=_rows(guild_id),
    )


def _rows(guild_id: str) -> list[Row]:
    by_protocol = defaultdict(list)
    for credential in providers.ranked_credentials(guild_id):
        by_protocol[credential.provider.protocol].append(credential)
    rows = [
        Row(each, each is ranked[0], ranked[1].provider if ranked[1:] else None)
        for ranked in by_protocol.values()
        for each in ranked
    ]
    return sorted(rows, key=lambda row: row.credential.provider.name)
