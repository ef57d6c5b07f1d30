"""Choosing, changing and resetting a password."""

from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.views import PasswordChangeView
from allauth.core import ratelimit
from django import forms
from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.contrib.auth.views import PasswordResetConfirmView
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from costledger.errors import Invalid, LimitReached, NotFound
from guilds import recovery
from guilds.pages.forms import Form
from guilds.pages.views import done, show


def _base_url(request: HttpRequest) -> str:
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")


def _require_password(user: User) -> None:
    if not user.has_usable_password():
        raise NotFound("This account has no password to change.")


class EmailForm(Form):
    action = "email"
    email = forms.EmailField(
        label="Email address",
        required=False,
        max_length=recovery.MAX_EMAIL_LENGTH,
        help_text="Used only to reset your password. Empty forgets it.",
    )
    password = forms.CharField(label="Your password", strip=False, widget=forms.PasswordInput)


@login_required
def change_password(request: Any) -> HttpResponse:
    _require_password(request.user)
    return PasswordChangeView.as_view(extra_context={"by_email": settings.SENDS_EMAIL})(request)


@login_required
def change_email(request: Any) -> HttpResponse:
    user = request.user
    _require_password(user)
    if not settings.SENDS_EMAIL:
        raise NotFound("This server sends no email.")
    form = EmailForm(request, initial={"email": user.email})
    if form.is_valid():
        with form.showing_refusals():
            if not ratelimit.consume(request, action="confirm_password", user=user):
                raise LimitReached("rate_limited", "Wait a minute, then try again.", 60)
            if not user.check_password(form.cleaned_data["password"]):
                raise Invalid("That is not your password.")
            return done(request, _use_email(request, form.cleaned_data["email"]))
    return show(request, "account/email", form=form)


def _use_email(request: Any, email: str) -> str:
    if not email:
        recovery.set_email(request.user, "", request.user.username)
        return "You have no address here now."
    if email == request.user.email:
        return f"{email} is your address already."
    recovery.ask_to_confirm(request.user, email, _base_url(request))
    return f"Open the link sent to {email}, and it becomes your address."


@login_required
def confirm_email(request: Any, token: str) -> HttpResponse:
    recovery.confirm_email(request.user, token)
    return done(request, f"{request.user.email} can now reset your password.", reverse("email"))


class ForgottenForm(Form):
    name = forms.CharField(label="Username or email address", max_length=recovery.MAX_EMAIL_LENGTH)


def forgotten_password(request: HttpRequest) -> HttpResponse:
    form = ForgottenForm(request) if settings.SENDS_EMAIL else None
    if form and form.is_valid():
        name = form.cleaned_data["name"]
        if refusal := ratelimit.consume_or_429(request, action="reset_password", key=name.lower()):
            return refusal
        for user in recovery.resettable_users(name):
            if ratelimit.consume(request, action="send_mail", key=str(user.pk)):
                recovery.send_password_link(user, _base_url(request))
        return done(request, "If that account has an email address, a link is on its way.")
    return show(request, "account/forgotten", form=form)


class SetPasswordView(PasswordResetConfirmView):
    template_name = "account/set_password.html"
    post_reset_login = True
    success_url = "/"

    def form_valid(self, form: Any) -> HttpResponse:
        get_adapter().lift_lock(self.request, form.user)
        return super().form_valid(form)
