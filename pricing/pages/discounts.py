from decimal import Decimal
from typing import Any

from django.db import transaction
from django.http import HttpRequest

from costledger.errors import Conflict
from guilds.pages.forms import Form
from guilds.pages.numbers import NumberField
from pricing.rates.discounts import percent_text, set_discount
from pricing.rates.source import PriceSource

_OUT_OF_RANGE = ("min_value", "max_value", "max_decimal_places")


class _PercentField(NumberField):
    default_error_messages = dict.fromkeys(_OUT_OF_RANGE, "Give 0 to 100, with up to two decimals.")

    def to_python(self, value: Any) -> Any:
        return super().to_python((value or "").rstrip("% ")) or Decimal(0)


class DiscountForm(Form):
    """A field for each provider that takes list prices."""

    action = "discount"

    def __init__(self, request: HttpRequest, prices: PriceSource) -> None:
        super().__init__(request)
        for name, provider in prices.lists.providers.items():
            if provider.list_prices:
                self.fields[f"at_{name}"] = _PercentField(
                    label=f"Percent off at {name}",
                    required=False,
                    min_value=0,
                    max_value=100,
                    decimal_places=2,
                    initial=percent_text(prices.discount_at(name)),
                    show_hidden_initial=True,
                )

    def save(self, guild_id: str, actor: str) -> bool:
        """Only the fields that were touched, and all or none. Return whether any changed."""
        try:
            with transaction.atomic():
                return sum(self._save(name, guild_id, actor) for name in self.changed_data) > 0
        except Conflict as conflict:
            self._catch_up()
            conflict.detail = f"Not saved. {conflict.detail} Save again to replace that."
            raise

    def _save(self, name: str, guild_id: str, actor: str) -> bool:
        percent, seen = f"{self.cleaned_data[name]:f}", self.data.get(self[name].html_initial_name)
        return set_discount(guild_id, name.removeprefix("at_"), percent, actor, seen)

    def _catch_up(self) -> None:
        """Keep what was typed, and bring the rest up to date."""
        data = self.data.copy()  # type: ignore[attr-defined]
        for field in self:
            data[field.html_initial_name] = field.initial
            if field.name not in self.changed_data:
                data[field.name] = field.initial
        self.data = data
