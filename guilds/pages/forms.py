"""What the forms on all pages share."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, TypeVar

from django import forms
from django.http import HttpRequest

from costledger import clock, wire
from costledger.errors import Refusal

T = TypeVar("T")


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


def remember_shown(form: forms.BaseForm) -> None:
    """Make the page send back what each field held when it was opened, for `untouched`."""
    for field in form.fields.values():
        field.show_hidden_initial = not field.disabled


def untouched(form: forms.BaseForm) -> set[str]:
    """Fields left as the page showed them. To save these would undo a change made since."""
    shown = {field.name for field in form if field.html_initial_name in form.data}
    return shown - set(form.changed_data)


class Form(forms.Form):
    """Binds only to a POST that names its `action`, so a page can hold several."""

    action = ""

    def __init__(self, request: HttpRequest, **kwargs: Any) -> None:
        if request.method == "POST" and request.POST.get("action", "") == self.action:
            kwargs |= {"data": request.POST, "files": request.FILES}
        super().__init__(label_suffix="", auto_id=f"{self.action or 'id'}_%s", **kwargs)

    def changes(self, shape: type[T], *left_out: str) -> wire.Changes[T]:
        """The cleaned values, checked against the shape that the API takes."""
        values = {}
        for name, value in self.cleaned_data.items():
            if name not in left_out:
                text = f"{abs(value):f}" if isinstance(value, Decimal) else value
                values[name] = None if text == "" else text
        return wire.Changes.of(shape, **values)

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """A refusal goes on the form, which keeps what was typed."""
        try:
            yield
        except Refusal as refusal:
            self.add_error(None, refusal.detail)
