from django.contrib import admin

from guilds.admin import HouseRecordAdmin
from pricing.models import Rate
from pricing.money import to_decimal_string


@admin.register(Rate)
class RateAdmin(HouseRecordAdmin):
    add_url_name = "edit-rate"
    list_display = ["model", "guild_id", "provider", "revision", "input_price", "effective_at"]
    search_fields = ["guild__id__exact", "model__exact"]
    search_help_text = (
        "A model, a guild's id, or @house. Adding a revision here makes a house rate."
    )

    @admin.display(description="Input, per million")
    def input_price(self, rate: Rate) -> str:
        return f"{to_decimal_string(rate.input)} {rate.currency}"
