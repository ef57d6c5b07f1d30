from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from costledger import wire
from guilds import directory, keys
from guilds.admin.bases import HouseRecordAdmin, MergingForm, RecordAdmin, checked
from guilds.models import HOUSE, ApiKey, AuditRecord, Guild
from guilds.pages.audit_details import readable


class GuildForm(MergingForm):
    def clean_id(self) -> str:
        return checked(wire.convert, self.cleaned_data["id"], directory.GuildId)

    def clean_name(self) -> str:
        return checked(wire.convert, self.cleaned_data["name"], directory.GuildName)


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


@admin.register(ApiKey)
class ServiceKeyAdmin(HouseRecordAdmin):
    add_url_name = "keys"
    list_display = fields = ["name", "created_at", "created_by", "last_used_at", "revoked_at"]  # type: ignore[assignment]
    actions = ["revoke"]  # type: ignore[assignment]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        return ApiKey.objects.of(HOUSE).order_by("name")

    @admin.action(description="Revoke the selected keys")
    def revoke(self, request: Any, queryset: QuerySet[ApiKey]) -> None:
        for key in queryset:
            keys.revoke_key(HOUSE, key.name, request.user.username)


@admin.register(AuditRecord)
class AuditAdmin(RecordAdmin):
    list_display = ["at", "guild_id", "actor", "action", "summary"]
    search_fields = ["guild__id__exact"]
    search_help_text = "A guild's id"

    @admin.display(description="Details")
    def summary(self, record: AuditRecord) -> str:
        return "; ".join(f"{name}: {value}" for name, value in readable(record.details))
