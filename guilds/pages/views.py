"""What every guild page shares: its guard, and how it answers."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from costledger.errors import Conflict, NotFound
from guilds import access
from guilds.access import Permission
from guilds.changes import no_such_guild
from guilds.pages.navigation import SETTINGS_TABS, TABS

View = Callable[..., HttpResponseBase]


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


def done(request: HttpRequest, news: str, url: str | None = None) -> HttpResponse:
    messages.success(request, news)
    return HttpResponseRedirect(url or request.get_full_path())


def carry_out(request: HttpRequest, action: Callable[[], str]) -> HttpResponse:
    """For a button in a list. If the list was out of date, a fresh one says so."""
    try:
        return done(request, action())
    except (Conflict, NotFound) as refusal:
        messages.error(request, refusal.detail)
        return HttpResponseRedirect(request.get_full_path())


def show(request: HttpRequest, template: str, /, **context: Any) -> HttpResponse:
    return render(request, f"{template}.html", context)
