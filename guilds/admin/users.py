from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import User

from guilds.changes import audit, locked
from guilds.models import HOUSE

admin.site.unregister(User)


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
