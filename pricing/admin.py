from django.contrib import admin
from django.utils.text import Truncator

from guilds.admin import HouseRecordAdmin
from pricing.models import Rate
from pricing.rates.revisions import present


@admin.register(Rate)
class RateAdmin(HouseRecordAdmin):
    add_url_name = "edit-rate"
    list_display = [
        "model",
        "guild_id",
        "provider",
        "revision",
        "summary",
        "effective_at",
        "stands",
    ]
    list_select_related = ["withdrawal"]
    search_fields = ["guild__id__exact", "model__exact"]
    search_help_text = "A model, a guild's id, or @house. Adding a revision here makes one of the operator's rates."

    @admin.display(description="Prices")
    def summary(self, rate: Rate) -> str:
        return Truncator(present(rate).summary()).chars(120)

    @admin.display(boolean=True, description="Not withdrawn")
    def stands(self, rate: Rate) -> bool:
        return not hasattr(rate, "withdrawal")
