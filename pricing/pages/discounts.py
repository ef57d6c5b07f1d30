from django import forms
from django.http import HttpRequest

from guilds.pages.forms import Form
from pricing.rates.discounts import percent_text
from pricing.rates.source import PriceSource


class DiscountForm(Form):
    """A field for each provider that takes list prices."""

    action = "discount"

    def __init__(self, request: HttpRequest, prices: PriceSource) -> None:
        super().__init__(request)
        for name, provider in prices.lists.providers.items():
            if provider.list_prices:
                # Not a number input, in which a browser would read 1,5 as 15.
                self.fields[f"at_{name}"] = forms.RegexField(
                    r"^(100([.,]00?)?|\d\d?([.,]\d\d?)?) ?%?$",
                    label=f"Percent off at {name}",
                    strip=True,
                    required=False,
                    initial=percent_text(prices.discount_at(name)),
                    show_hidden_initial=True,
                    widget=forms.TextInput({"inputmode": "decimal"}),
                    error_messages={"invalid": "Give 0 to 100, with up to two decimals."},
                )

    def changed_percents(self) -> dict[str, str]:
        typed = {name.removeprefix("at_"): self.cleaned_data[name] for name in self.changed_data}
        return {name: text.rstrip("% ").replace(",", ".") or "0" for name, text in typed.items()}
