from typing import Any

from allauth.account.adapter import get_adapter
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import AdminPasswordChangeForm, AdminUserCreationForm, UserChangeForm
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html_join

from costledger.errors import Invalid
from guilds import people
from guilds.admin.bases import MergingForm, checked
from guilds.changes import audit, locked
from guilds.discord import discord_rights
from guilds.models import HOUSE, Guild, Member

admin.site.unregister(User)


class UserForm(MergingForm, UserChangeForm):
    def clean(self) -> dict[str, Any]:
        given, user = super().clean(), self.instance
        if given.get("username", user.username) != user.username:
            checked(people.check_name_is_free, given["username"], user)
        if not (given["is_active"] and given["is_superuser"]):
            checked(people.check_an_operator_remains, user)
        return given


class NewUserForm(AdminUserCreationForm):
    def clean_username(self) -> str:
        checked(people.check_name_is_free, self.cleaned_data["username"], self.instance)
        return self.cleaned_data["username"]


class PasswordForm(AdminPasswordChangeForm):
    def clean_usable_password(self) -> str:
        if (choice := self.cleaned_data["usable_password"]) == "false":
            checked(people.check_an_operator_remains, self.user)
        return choice


@admin.register(User)
class AuditedUserAdmin(UserAdmin):
    form, add_form, change_password_form = UserForm, NewUserForm, PasswordForm
    fieldsets = [
        (None, {"fields": ["username", "password", "email", "is_active", "is_superuser", "guilds"]})
    ]
    readonly_fields = ["guilds"]
    list_display = ["username", "is_active", "is_superuser", "last_login"]
    list_filter = ["is_superuser", "is_active"]
    actions = None

    @admin.display(description="Guilds")
    def guilds(self, user: User) -> str:
        members = Member.across_guilds.filter(user=user).values_list("guild_id", "role")
        roles = {guild_id: [role] for guild_id, role in members}
        for guild_id, role in discord_rights(user).last_confirmed.items():
            roles.setdefault(guild_id, []).append(f"{role} on Discord")
        rows = [
            (reverse("members", args=[guild.id]), guild.name, ", ".join(roles[guild.id]))
            for guild in Guild.objects.tenants().filter(id__in=roles).order_by("name")
        ]
        return format_html_join("", '<a href="{}">{}</a> ({})<br>', rows) or "None"

    def delete_view(self, request: HttpRequest, object_id: str, *args: Any) -> HttpResponse:
        with transaction.atomic():
            try:
                if user := self.get_object(request, unquote(object_id)):
                    people.check_an_operator_remains(user)
            except Invalid as refusal:
                messages.error(request, refusal.detail)
                return redirect("admin:auth_user_changelist")
            return super().delete_view(request, object_id, *args)

    def log_addition(self, request: Any, obj: Any, message: Any) -> Any:
        self._audit(request, "user.added", obj)

    def log_change(self, request: Any, obj: Any, message: Any) -> Any:
        self._audit(request, "user.changed", obj)
        if "password1" in request.POST:
            get_adapter().lift_lock(request, obj)

    def delete_model(self, request: Any, obj: Any) -> None:
        self._audit(request, "user.deleted", obj)
        super().delete_model(request, obj)

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        obj.is_staff = obj.is_superuser
        super().save_model(request, obj, form, change)

    def _audit(self, request: Any, action: str, user: User) -> None:
        facts = {"user": user.username, "operator": user.is_superuser, "active": user.is_active}
        if "password1" in request.POST:
            facts["newPassword"] = user.has_usable_password()
        with locked(HOUSE):
            audit(HOUSE, request.user.username, action, **facts)
