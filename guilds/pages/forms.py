"""What the forms on all pages share."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import msgspec
from django import forms
from django.http import HttpRequest

from costledger import clock, wire
from costledger.errors import Refusal


class MomentField(forms.DateTimeField):
    """An optional time, read as the API reads it."""

    def __init__(self, label: str, help_text: str = "") -> None:
        widget = forms.DateTimeInput({"type": "datetime-local"})
        super().__init__(label=label, help_text=help_text, required=False, widget=widget)

    def to_python(self, value: Any) -> Any:
        try:
            return clock.parse_time(value.strip(), "It") if value else None
        except Refusal as refusal:
            raise forms.ValidationError(refusal.detail) from None


class Form(forms.Form):
    """Binds only to a POST that names its `action`, so a page can hold several."""

    action = ""

    def __init__(self, request: HttpRequest, **kwargs: Any) -> None:
        if request.method == "POST" and request.POST.get("action", "") == self.action:
            kwargs |= {"data": request.POST, "files": request.FILES}
        super().__init__(label_suffix="", auto_id=f"{self.action or 'id'}_%s", **kwargs)

    def as_json(self, *left_out: str) -> bytes:
        """The cleaned values as the API would take them, so that one function checks both."""
        values = {}
        for name, value in self.cleaned_data.items():
            if name not in left_out:
                text = f"{abs(value):f}" if isinstance(value, Decimal) else value
                values[wire.camel(name)] = None if text == "" else text
        return msgspec.json.encode(values)

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """A refusal goes on the form, which keeps what was typed."""
        try:
            yield
        except Refusal as refusal:
            self.add_error(None, refusal.detail)
