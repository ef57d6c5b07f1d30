"""Number fields that read what people type. A browser's own would take 0,15 for 15."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar

from django import forms

from costledger.currencies import check_currency
from costledger.errors import Invalid
from costledger.spreadsheets import cells

T = TypeVar("T")


def _read(value: object, parse: Callable[[str, str], T]) -> T | None:
    text = "" if value is None else str(value).strip()
    try:
        return parse(text, cells.POINT_BY_DEFAULT) if text else None
    except ValueError as error:
        raise forms.ValidationError(f"“{text[:40]}” {error}") from None


class NumberField(forms.DecimalField):
    """Takes 0.15, 0,15, .15 and 1 250,50. It refuses 1,250, which has two meanings."""

    widget = forms.TextInput({"inputmode": "decimal", "autocomplete": "off"})

    def to_python(self, value: Any) -> Any:
        number = _read(value, cells.number)
        return None if number is None else number.normalize() or Decimal(0)

    def has_changed(self, initial: Any, data: Any) -> bool:
        """Stored amounts come as text, which never equals a number."""
        return super().has_changed(
            self.to_python(initial) if isinstance(initial, str) else initial, data
        )


class AmountField(NumberField):
    """An optional amount of money, within the API's limits."""

    def __init__(self, label: str, help_text: str = "", max_value: int | None = None) -> None:
        super().__init__(
            label=label,
            help_text=help_text,
            required=False,
            min_value=0,
            max_value=max_value,
            max_digits=15,
            decimal_places=6,
        )


class CountField(forms.IntegerField):
    widget = forms.TextInput({"inputmode": "numeric", "autocomplete": "off"})

    def to_python(self, value: Any) -> int | None:
        return _read(value, cells.count)


class CurrencyField(forms.CharField):
    """An ISO 4217 code, or the one that the form was opened with."""

    def get_bound_field(self, form: forms.BaseForm, field_name: str) -> forms.BoundField:
        self.initial = form.initial.get(field_name, self.initial)
        return super().get_bound_field(form, field_name)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").upper()

    def validate(self, value: str) -> None:
        super().validate(value)
        try:
            if value and value != self.initial:
                check_currency(value)
        except Invalid as refusal:
            raise forms.ValidationError(refusal.detail) from None
