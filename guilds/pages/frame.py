"""What every guild page shares: its guard, its navigation, and how a form is handled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import wraps
from typing import Any, NamedTuple

import msgspec
from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from costledger import clock, wire
from costledger.errors import Refusal
from guilds import access
from guilds.access import Permission, Principal
from guilds.changes import no_such_guild

SWITCHER_GUILDS = 12

View = Callable[..., HttpResponseBase]


class Tab(NamedTuple):
    url_name: str
    label: str
    in_house: bool = False


TABS = (
    Tab("usage", "Cost & Usage"),
    Tab("attempts", "Attempts"),
    Tab("rates", "Rates", in_house=True),
    Tab("limits", "Limits", in_house=True),
    Tab("reconcile", "Reconcile", in_house=True),
    Tab("hosting", "Self-hosting"),
    Tab("receipts", "Receipts"),
)
SETTINGS_TABS = (
    Tab("keys", "Keys", in_house=True),
    Tab("credentials", "Credentials", in_house=True),
    Tab("members", "Members"),
    Tab("scans", "Scans"),
    Tab("audit", "Audit log", in_house=True),
    Tab("delete-guild", "Delete"),
)


def guild_page(
    tab: str, permission: Permission = Permission.VIEW, *, posting_changes: bool = True
) -> Callable[[View], View]:
    """Calls the view with the signed-in user's `Principal`. Only an admin may change anything."""
    in_house = next(each.in_house for each in TABS + SETTINGS_TABS if each.url_name == tab)

    def decorate(view: View) -> View:
        @login_required
        @require_http_methods(["GET", "HEAD", "POST"])
        @wraps(view)
        def guarded(request: Any, guild: str, **kwargs: Any) -> HttpResponseBase:
            principal = access.principal_for_user(request.user, guild)
            if principal.guild.is_house and not in_house:
                raise no_such_guild(guild)
            changes = posting_changes and request.method == "POST"
            principal.require(Permission.MANAGE if changes else permission)
            request.principal, request.tab = principal, tab
            return view(request, principal, **kwargs)

        return guarded

    return decorate


def navigation(request: Any) -> dict[str, Any]:
    """A template context processor."""
    principal: Principal | None = getattr(request, "principal", None)
    if principal is None:
        return {}

    def shown(tabs: tuple[Tab, ...]) -> list[Tab]:
        return [tab for tab in tabs if tab.in_house or not principal.guild.is_house]

    return {
        "principal": principal,
        "guild": principal.guild,
        "tabs": shown(TABS),
        "settings_tabs": shown(SETTINGS_TABS),
        "in_settings": any(tab.url_name == request.tab for tab in SETTINGS_TABS),
        "other_guilds": access.guilds_of(request.user)[:SWITCHER_GUILDS],
    }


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


def done(request: HttpRequest, news: str, url: str | None = None) -> HttpResponse:
    messages.success(request, news)
    return HttpResponseRedirect(url or request.get_full_path())


def show(request: HttpRequest, template: str, /, **context: Any) -> HttpResponse:
    return render(request, f"{template}.html", context)
