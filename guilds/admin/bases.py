from typing import Any

from django import forms
from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.functional import cached_property

from costledger.errors import Invalid
from guilds.models import HOUSE, Guild
from guilds.pages.forms import remember_shown, untouched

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

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        """A deleted guild's rows stay until the next purge."""
        deleted = list(Guild.objects.filter(deleting=True).values_list("id", flat=True))
        return super().get_queryset(request).exclude(guild_id__in=deleted)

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


class MergingForm(forms.ModelForm):
    """Saves only what was changed on the page, which may have been open for long."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance._state.adding:
            remember_shown(self)

    def clean(self) -> dict[str, Any]:
        super().clean()
        for name in untouched(self) & self.cleaned_data.keys():
            if hasattr(self.instance, name):
                self.cleaned_data[name] = getattr(self.instance, name)
        return self.cleaned_data
