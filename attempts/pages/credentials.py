from collections import defaultdict
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from attempts.intake.credential_check import validate_credential
from attempts.values.completion import AUTHENTICATION_FAILED
from attempts.values.rows import AttemptRow
from costledger.errors import NotFound
from guilds import keys, providers
from guilds.access import Permission, Principal
from guilds.models import HOUSE, Credential, Provider
from guilds.pages.forms import Form
from guilds.pages.views import carry_out, done, guild_page, show


class Row(NamedTuple):
    credential: Credential
    is_default: bool
    has_rivals: bool  # Of its protocol.
    if_removed: str


class CredentialForm(Form):
    action = "store"
    provider = forms.ModelChoiceField(
        Provider.objects.all(), to_field_name="name", empty_label="Choose…"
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
    names = list(Provider.objects.values_list("name", flat=True)[:2])
    # Among several, none is chosen: a key must not replace the wrong one by oversight.
    chosen = names[0] if len(names) == 1 else request.GET.get("provider")
    form = CredentialForm(request, initial={"provider": chosen})
    if form.is_valid():
        with form.showing_refusals():
            return done(request, _store(principal, **form.cleaned_data))
    elif test.is_valid() and not principal.guild.is_house:
        with test.showing_refusals():
            name = test.cleaned_data["provider"]
            _report(request, name, validate_credential(principal, name, test.cleaned_data["model"]))
            return HttpResponseRedirect(request.get_full_path())
    elif "default" in request.POST:
        return carry_out(request, lambda: _make_default(principal, request.POST["default"]))
    elif "remove" in request.POST:
        return carry_out(request, lambda: _remove(principal, request.POST["remove"]))
    return show(
        request,
        "guilds/credentials",
        form=form,
        test=test,
        has_providers=bool(names),
        rows=_rows(guild_id),
    )


def _store(principal: Principal, provider: Provider, secret: str) -> str:
    verb = "replaced" if providers.find_credential(principal.guild.id, provider) else "stored"
    providers.set_credential(principal.guild.id, provider.name, secret, principal.actor)
    return f"The credential for {provider.name} is {verb}."


def _report(request: HttpRequest, name: str, attempt: AttemptRow) -> None:
    if attempt.outcome == "success":
        messages.success(request, f"{name} accepted the credential.")
    elif attempt.error == AUTHENTICATION_FAILED:
        messages.error(request, f"{name} rejected the credential.")
    else:
        news = f"The call failed ({attempt.error}), which may not be the key's fault."
        messages.error(request, news)


def _row_of(principal: Principal, name: str) -> Row:
    for row in _rows(principal.guild.id):
        if row.credential.provider.name == name:
            return row
    raise NotFound(f"There is no credential for {name[:48]} now.")


def _make_default(principal: Principal, name: str) -> str:
    provider = _row_of(principal, name).credential.provider
    providers.make_default(principal.guild.id, provider.name, principal.actor)
    return f"{name} is now the default."


def _remove(principal: Principal, name: str) -> str:
    consequences = _row_of(principal, name).if_removed
    providers.remove_credential(principal.guild.id, name, principal.actor)
    return f"The credential is removed. {consequences}"


def _by_protocol(guild_id: str) -> dict[str, list[Credential]]:
    ranked = defaultdict(list)
    for credential in providers.ranked_credentials(guild_id):
        ranked[credential.provider.protocol].append(credential)
    return ranked


def _rows(guild_id: str) -> list[Row]:
    operators = _by_protocol(HOUSE) if keys.has_service_key(guild_id) else {}
    rows = [
        Row(each, each is own[0], len(own) > 1, _if_removed(each, own, operators.get(protocol, [])))
        for protocol, own in _by_protocol(guild_id).items()
        for each in own
    ]
    return sorted(rows, key=lambda row: row.credential.provider.name)


def _if_removed(credential: Credential, own: list[Credential], operators: list[Credential]) -> str:
    """Where its calls go without it, as `choose_credential` will decide."""
    name = credential.provider.name
    if credential.guild_id == HOUSE:
        news = [f"Operator-paid calls to {name} will stop."]
    elif any(each.provider == credential.provider for each in operators):
        news = [
            f"This guild's own keys will stop calling {name}.",
            "A service key's calls to it will go on, at the operator's cost.",
        ]
    else:
        news = [f"Calls to {name} will stop."]
    if credential is own[0] and own[1:]:
        news.append(f"Calls that name no provider will go to {own[1].provider.name}.")
    elif credential is own[0] and operators and operators[0].provider != credential.provider:
        news.append(
            "A service key's calls that name no provider will go to "
            f"{operators[0].provider.name}, at the operator's cost."
        )
    return " ".join(news)
