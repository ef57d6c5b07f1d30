"""Signing in, invitations, and the list of a user's guilds."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView, OAuth2LoginView
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from guilds import access, directory, people
from guilds.discord import OAuthAdapter, discord_rights
from guilds.pages.forms import Form
from guilds.pages.views import done, show


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def lift_lock(self, request: HttpRequest, user: User) -> None:
        """As allauth's own reset does, which needs addresses kept in its own tables."""
        self._delete_login_attempts_cached_email(request, username=user.username)

    def add_message(
        self, request: HttpRequest, level: int, template: str = "", *args: Any, **kwargs: Any
    ) -> None:
        if "password_changed" in template:
            super().add_message(request, level, template, *args, **kwargs)


def discord_login(request: HttpRequest, callback: bool = False) -> HttpResponse:
    if not settings.DISCORD_APP:
        raise Http404
    view = OAuth2CallbackView if callback else OAuth2LoginView
    return view.adapter_view(OAuthAdapter)(request)


def join(request: Any, token: str) -> HttpResponse:
    invitation = people.find_invitation(token)
    request.session["invited"] = True  # Only the form of a browser with a session acts once.
    form: Any = None
    if not request.user.is_authenticated:
        form = UserCreationForm(request.POST if request.method == "POST" else None)
    if request.method == "POST" and (form is None or form.is_valid()):
        user = form.save(commit=False) if form else request.user
        people.accept_invitation(token, user)
        if form:
            login(request, user)
            if settings.SENDS_EMAIL:
                messages.info(
                    request,
                    "In case you forget your password, add an email address under “Change password”.",
                )
        url = reverse("usage", args=[invitation.guild_id])
        return done(request, f"You have joined {invitation.guild.name}.", url)
    return show(request, "account/join", invitation=invitation, form=form)


class GuildForm(Form):
    id = forms.CharField(label="Id", help_text="For a Discord server, its server id.")
    name = forms.CharField(max_length=100)


@login_required
def home(request: Any) -> HttpResponse:
    guilds = list(access.guilds_of(request.user)[:2])
    if not guilds and request.user.is_superuser:
        return redirect("connect-new-guild")
    return redirect("usage", guilds[0].id) if len(guilds) == 1 else redirect("guilds")


@login_required
def guild_list(request: Any) -> HttpResponse:
    form = GuildForm(request) if request.user.is_superuser else None
    if form and form.is_valid():
        with form.showing_refusals():
            new = form.cleaned_data
            guild = directory.create_guild(new["id"], new["name"], request.user.username)
            return redirect("usage", guild.id)
    search = request.GET.get("q", "").replace("\0", "")
    guilds = access.guilds_of(request.user).filter(Q(name__icontains=search) | Q(id=search))
    doubt = None if request.user.is_superuser else discord_rights(request.user).doubt
    page = Paginator(guilds, 50).get_page(request.GET.get("page"))
    return show(request, "guilds/list", page=page, search=search, form=form, doubt=doubt)
