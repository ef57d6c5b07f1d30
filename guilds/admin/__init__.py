"""Django's admin, for operators. Changes go through the same functions as everywhere else."""

from allauth.account.decorators import secure_admin_login
from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialApp, SocialToken
from django.contrib import admin
from django.contrib.auth.models import Group

from guilds.admin import guilds, providers, users
from guilds.admin.bases import HouseRecordAdmin, RecordAdmin

__all__ = ["HouseRecordAdmin", "RecordAdmin", "guilds", "providers", "users"]

admin.site.site_header = admin.site.site_title = "costledger"
admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]
admin.site.has_permission = lambda request: request.user.is_active and request.user.is_superuser  # type: ignore[method-assign]
admin.site.unregister([Group, EmailAddress, SocialApp, SocialToken])
