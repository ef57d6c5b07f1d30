from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from costledger import wire
from costledger.addresses import clean_base_url
from guilds import providers
from guilds.admin.bases import checked
from guilds.changes import audit, locked
from guilds.models import HOUSE, Provider


class ProviderForm(forms.ModelForm):
    alias_lines = forms.CharField(
        label="Aliases",
        required=False,
        widget=forms.Textarea({"rows": 4, "cols": 80, "placeholder": "support-bot = gpt-4o"}),
        help_text="One on each line: a deployment's name or an ARN, = and the model to price it as.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        aliases = sorted(self.instance.aliases.items())
        self.initial["alias_lines"] = "\n".join(f"{alias} = {model}" for alias, model in aliases)

    def clean_alias_lines(self) -> dict[str, str]:
        lines = filter(str.strip, self.cleaned_data["alias_lines"].splitlines())
        pairs = (line.partition("=") for line in lines)
        aliases = {alias.strip(): model.strip() for alias, _, model in pairs}
        checked(providers.check_aliases, aliases)
        return aliases

    def clean_name(self) -> str:
        return checked(wire.convert, self.cleaned_data["name"], wire.Name)

    def clean_base_url(self) -> str:
        return checked(clean_base_url, self.cleaned_data["base_url"])

    def clean(self) -> None:
        given = self.cleaned_data
        if protocol := given.get("protocol") or self.instance.protocol:
            checked(providers.check_preset, given.get("preset"), protocol, given["list_prices"])


@admin.register(Provider)
class ProviderAdmin(admin.ModelAdmin):
    form = ProviderForm
    list_display = ["name", "protocol", "base_url", "preset", "list_prices"]
    fields = [*list_display, "alias_lines"]
    actions = None

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["name", "protocol"] if obj else []

    def save_model(self, request: Any, obj: Provider, form: Any, change: bool) -> None:
        obj.pk = providers.save_provider(
            obj.name,
            obj.protocol,
            obj.base_url,
            request.user.username,
            new=not change,
            preset=obj.preset,
            list_prices=obj.list_prices,
        ).pk
        providers.set_aliases(obj.name, form.cleaned_data["alias_lines"], request.user.username)

    def delete_model(self, request: Any, obj: Provider) -> None:
        with locked(HOUSE):
            obj.delete()
            audit(HOUSE, request.user.username, "provider.deleted", name=obj.name)
