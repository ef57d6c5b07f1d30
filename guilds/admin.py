"""Django's admin, for operators. Changes go through the same functions as everywhere else."""

from typing import Any

from allauth.account.decorators import secure_admin_login
from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialApp, SocialToken
from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.functional import cached_property

from costledger import wire
from costledger.addresses import clean_base_url
from costledger.errors import Invalid
from guilds import directory, keys, providers
from guilds.changes import audit, locked
from guilds.models import HOUSE, ApiKey, AuditRecord, Guild, Provider

MAX_COUNTED_ROWS = 10_000

admin.site.site_header = admin.site.site_title = "costledger"
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]
admin.site.has_permission = lambda request: request.user.is_active and request.user.is_superuser  # type: ignore[method-assign]
admin.site.unregister([Group, User, EmailAddress, SocialApp, SocialToken])


class _CappedPaginator(Paginator):
    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return rows.order_by()[:MAX_COUNTED_ROWS].count()


class RecordAdmin(admin.ModelAdmin):
    """Read-only, and quick at any size: it neither counts the whole table nor sorts it."""

    paginator = _CappedPaginator
    show_full_result_count = False
    sortable_by = ()
    ordering = ["-pk"]
    list_per_page = 50
    actions = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class HouseRecordAdmin(RecordAdmin):
    """Its Add button leads to the house's own page for such records."""

    add_url_name: str

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect(self.add_url_name, HOUSE)


def _checked(check: Any, *args: Any) -> Any:
    try:
        return check(*args)
    except Invalid as refusal:
        raise forms.ValidationError(refusal.detail) from None


@admin.register(User)
class AuditedUserAdmin(UserAdmin):
    fieldsets = [(None, {"fields": ["username", "password", "is_active", "is_superuser"]})]
    list_display = ["username", "is_active", "is_superuser", "last_login"]
    list_filter = ["is_superuser", "is_active"]
    actions = None

    def log_addition(self, request: Any, obj: Any, message: Any) -> Any:
        self._audit(request, "user.added", obj)

    def log_change(self, request: Any, obj: Any, message: Any) -> Any:
        self._audit(request, "user.changed", obj)

    def delete_model(self, request: Any, obj: Any) -> None:
        self._audit(request, "user.deleted", obj)
        super().delete_model(request, obj)

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        obj.is_staff = obj.is_superuser
        super().save_model(request, obj, form, change)

    def _audit(self, request: Any, action: str, user: User) -> None:
        facts = {"user": user.username, "operator": user.is_superuser, "active": user.is_active}
        with locked(HOUSE):
            audit(HOUSE, request.user.username, action, **facts)


class GuildForm(forms.ModelForm):
    def clean_id(self) -> str:
        return _checked(wire.convert, self.cleaned_data["id"], directory.GuildId)

    def clean_name(self) -> str:
        return _checked(wire.convert, self.cleaned_data["name"], directory.GuildName)


@admin.register(Guild)
class GuildAdmin(admin.ModelAdmin):
    form = GuildForm
    list_display = ["name", "id", "active", "simulated", "created_at"]
    search_fields = ["name", "id__exact"]
    ordering = ["name"]
    actions = None

    def get_queryset(self, request: HttpRequest) -> QuerySet[Guild]:
        return Guild.objects.tenants().order_by("name")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return ["id", "name", "active"] if obj else ["id", "name"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["id"] if obj else []

    def save_model(self, request: Any, obj: Guild, form: Any, change: bool) -> None:
        if change:
            directory.update_guild(obj.id, request.user.username, name=obj.name, active=obj.active)
        else:
            directory.create_guild(obj.id, obj.name, request.user.username)

    def delete_view(self, request: HttpRequest, object_id: str, *args: Any) -> HttpResponse:
        return redirect("delete-guild", unquote(object_id))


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
        _checked(providers.check_aliases, aliases)
        return aliases

    def clean_name(self) -> str:
        return _checked(wire.convert, self.cleaned_data["name"], wire.Name)

    def clean_base_url(self) -> str:
        return _checked(clean_base_url, self.cleaned_data["base_url"])

    def clean(self) -> None:
        given = self.cleaned_data
        if protocol := given.get("protocol") or self.instance.protocol:
            _checked(providers.check_preset, given.get("preset"), protocol, given["list_prices"])


@admin.register(Provider)
class ProviderAdmin(admin.ModelAdmin):
    form = ProviderForm
    list_display = ["name", "protocol", "base_url", "preset", "list_prices"]
    fields = ["name", "protocol", "base_url", "preset", "list_prices", "alias_lines"]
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


@admin.register(ApiKey)
class ServiceKeyAdmin(HouseRecordAdmin):
    add_url_name = "keys"
    list_display = fields = ["name", "created_at", "revoked_at"]  # type: ignore[assignment]
    actions = ["revoke"]  # type: ignore[assignment]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        return ApiKey.objects.of(HOUSE).order_by("name")

    @admin.action(description="Revoke the selected keys")
    def revoke(self, request: Any, queryset: QuerySet[ApiKey]) -> None:
        for key in queryset:
            keys.revoke_key(HOUSE, key.name, request.user.username)


@admin.register(AuditRecord)
class AuditAdmin(RecordAdmin):
    list_display = ["at", "guild_id", "actor", "action", "details"]
    search_fields = ["guild__id__exact"]
    search_help_text = "A guild's id"
