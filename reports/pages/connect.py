"""`costledger connect`, as one form."""

from typing import Any

from django import forms
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods

from attempts.intake.sdk_settings import gateway_url, preset_name, sdk_lines
from costledger.errors import Invalid, NotFound
from guilds import connecting, providers
from guilds.access import Permission, Principal
from guilds.connecting import Connection, PresetChoice
from guilds.models import Provider
from guilds.pages.forms import Form
from guilds.pages.views import guild_page, show
from guilds.preset_hints import Hints, hints_for
from guilds.presets import PRESETS, get_preset
from reports.pages import snippets

_PRESET = "preset:"  # No provider's name has a colon.


class ConnectForm(Form):
    provider = forms.ChoiceField()
    secret = forms.CharField(
        label="The provider's key",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="Stored encrypted. Leave it empty to keep the stored one, or if none is needed.",
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        choices = self.choices()
        menu: Any = self.fields["provider"]
        # Among several, none is chosen: a key must not go to the wrong one by oversight.
        menu.choices = choices if len(choices) == 1 else [("", "Choose…"), *choices]

    def choices(self) -> list[Any]:
        return [(name, name) for name in Provider.objects.values_list("name", flat=True)]

    def choice(self) -> Provider | PresetChoice:
        return providers.get_provider(self.cleaned_data["provider"])

    def fittings(self) -> dict[str, dict[str, Any]]:
        """For the script that fits the form to each choice."""
        return {
            provider.name: {"secretHint": hints_for(preset_name(provider)).secret}
            for provider in Provider.objects.all()
        }


class OperatorForm(ConnectForm):
    base_url = forms.CharField(label="Address", required=False, help_text=Hints().address)
    list_prices = forms.BooleanField(label="Use its list prices", required=False, initial=True)

    def choices(self) -> list[Any]:
        existing = [(p.name, f"{p.name} ({p.base_url})") for p in Provider.objects.all()]
        presets = [(_PRESET + preset.name, preset.label) for preset in PRESETS.values()]
        return [("On this server", existing), ("Add a provider", presets)] if existing else presets

    def choice(self) -> Provider | PresetChoice:
        name, base_url = self.cleaned_data["provider"], self.cleaned_data["base_url"]
        if name.startswith(_PRESET):
            preset = get_preset(name.removeprefix(_PRESET))
            return PresetChoice(
                preset, preset.address(base_url or None), self.cleaned_data["list_prices"]
            )
        if base_url:
            raise Invalid(f"{name} has its address. For another, choose under “Add a provider”.")
        return super().choice()

    def fittings(self) -> dict[str, dict[str, Any]]:
        return super().fittings() | {
            _PRESET + preset.name: {
                "isNew": True,
                "isListed": bool(preset.vendor),
                "address": preset.base_url,
                "addressHint": hints_for(preset.name).address,
                "secretHint": hints_for(preset.name).secret,
            }
            for preset in PRESETS.values()
        }


class NewGuildForm(OperatorForm):
    field_order = ["guild", "name"]
    guild = forms.CharField(
        label="Guild's id",
        help_text="Letters, digits, _ or -. For a Discord server, its server id.",
    )
    name = forms.CharField(label="Guild's name", required=False, help_text="By default, its id.")


@guild_page("usage", Permission.MANAGE)
def connect(request: HttpRequest, principal: Principal) -> HttpResponse:
    form = (OperatorForm if principal.is_operator else ConnectForm)(request)
    if form.is_valid():
        with form.showing_refusals():
            secret = form.cleaned_data["secret"]
            return _connected(request, connecting.connect(principal, form.choice(), secret))
    has_choices = principal.is_operator or Provider.objects.exists()
    return show(request, "reports/connect", form=form if has_choices else None)


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def connect_new_guild(request: Any) -> HttpResponse:
    if not request.user.is_superuser:
        raise NotFound("There is nothing at this address.")
    form, actor = NewGuildForm(request), request.user.username
    if form.is_valid():
        with form.showing_refusals():
            given = form.cleaned_data
            connection = connecting.connect_as_operator(
                given["guild"], given["name"], actor, form.choice(), given["secret"]
            )
            request.principal, request.tab = Principal.operator(connection.guild.id, actor), "usage"
            return _connected(request, connection)
    return show(request, "reports/connect", form=form)


def _connected(request: HttpRequest, connection: Connection) -> HttpResponse:
    """Not a redirect, because the key is shown only now."""
    provider, url = connection.provider, snippets.server_url(request)
    model = snippets.model_to_try(connection.guild.id, provider)
    gateway = gateway_url(url, provider, connection.is_default)
    return show(
        request,
        "reports/connected",
        connection=connection,
        provider=provider,
        settings="\n".join(f"export {line}" for line in sdk_lines(url, connection)),
        advice=hints_for(preset_name(provider)).afterwards.format(provider=provider.name),
        model=model,
        curl=snippets.curl_line(gateway, connection.key, provider, model),
    )
