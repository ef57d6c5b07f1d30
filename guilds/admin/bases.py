from typing import Any

from django import forms
from django.contrib import admin
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.functional import cached_property

from costledger.errors import Invalid
from guilds.models import HOUSE

MAX_COUNTED_ROWS = 10_000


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


def checked(check: Any, *args: Any) -> Any:
    try:
        return check(*args)
    except Invalid as refusal:
        raise forms.ValidationError(refusal.detail) from None
