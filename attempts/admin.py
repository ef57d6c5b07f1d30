from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from attempts.ledger.models import Attempt
from guilds.admin import RecordAdmin


@admin.register(Attempt)
class AttemptAdmin(RecordAdmin):
    list_display = ["uuid", "guild_id", "started_at", "model", "outcome", "cost_micros", "currency"]
    search_fields = ["uuid"]
    search_help_text = "An attempt's id, a correlation id or a guild's id"

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        """Only what an index can answer."""
        term = search_term.strip()
        if not term:
            return queryset, False
        try:
            return queryset.filter(Q(uuid=UUID(term)) | Q(correlation_id=UUID(term))), False
        except ValueError:
            return queryset.filter(guild_id=term), False

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        return ["-started_at", "-uuid"] if request.GET.get("q") else ["-pk"]
