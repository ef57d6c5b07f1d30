from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AdminTextInputWidget
from django.db.models.functions import Lower
from django.http import HttpRequest

from costledger import wire
from costledger.addresses import clean_base_url
from costledger.errors import Invalid
from guilds import providers
from guilds.admin.bases import MergingForm, checked
from guilds.changes import audit, expire_cached_terms, locked
from guilds.models import HOUSE, Provider
from guilds.presets import get_preset


def _read_aliases(text: str) -> dict[str, str]:
    aliases: dict[str, str] = {}
    for line in filter(None, map(str.strip, text.splitlines())):
        alias, _, model = (part.strip() for part in line.partition("="))
        if not (alias and model):
            raise Invalid(f"Write {line[:80]!r} as ALIAS = MODEL.")
        if aliases.setdefault(alias, model) != model:
            raise Invalid(f"{alias[:80]} is given two models.")
    return aliases


class ProviderForm(MergingForm):
    base_url = forms.CharField(
        label="Base URL",
        required=False,
        max_length=500,
        widget=AdminTextInputWidget,
        help_text="What the provider's own SDK takes as its base. Empty takes the preset's.",
    )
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
        """The stored aliases, with those changes that were made on the page."""
        typed, stored = (
            checked(_read_aliases, self.cleaned_data["alias_lines"]),
            self.instance.aliases,
        )
        text = self.data.get(self["alias_lines"].html_initial_name)
        shown = stored if text is None else checked(_read_aliases, text)
        kept = {alias: stored[alias] for alias in stored if alias in typed or alias not in shown}
        aliases = kept | dict(typed.items() - shown.items())
        checked(providers.check_aliases, aliases)
        return aliases

    def clean_name(self) -> str:
        name: str = checked(wire.convert, self.cleaned_data["name"], wire.Name)
        if twin := Provider.objects.alias(lower=Lower("name")).filter(lower=name.lower()).first():
            raise forms.ValidationError(f"A provider named {twin.name} exists.")
        return name

    def clean_base_url(self) -> str:
        return (url := self.cleaned_data["base_url"]) and checked(clean_base_url, url)

    def clean(self) -> dict[str, Any]:
        given = super().clean()
        preset = given.get("preset", "")
        if given.get("base_url") == "":
            if not preset:
                raise forms.ValidationError({"base_url": "Give an address, or choose a preset."})
            given["base_url"] = checked(get_preset(preset).address, None)
        if protocol := given.get("protocol") or self.instance.protocol:
            checked(providers.check_preset, preset, protocol, given["list_prices"])
        return given


@admin.register(Provider)
class ProviderAdmin(admin.ModelAdmin):
    form = ProviderForm
    list_display = ["name", "protocol", "base_url", "preset", "list_prices"]
    fields = ["name", "protocol", "preset", "base_url", "list_prices", "alias_lines"]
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
            expire_cached_terms(HOUSE)
