"""When a form's sender cannot be let in just now, a page holds what they typed, to send again."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import escape_leading_slashes, url_has_allowed_host_and_scheme

from costledger.errors import Forbidden, Refusal
from costledger.http.errors import respond, with_headers
from costledger.http.middleware import Handler
from guilds.discord import Unconfirmed
from guilds.pages.repeats import TOKEN_FIELD


def _is_our_form(request: HttpRequest) -> bool:
    """`RefusalMiddleware` has refused any other origin. Another site's form is never offered."""
    is_page = not request.path.startswith("/api/")
    return is_page and "Origin" in request.headers and TOKEN_FIELD in request.POST


def _is_secret(field: str) -> bool:
    return "secret" in field or "password" in field


def _hold(request: HttpRequest, title: str, refusal: Refusal) -> HttpResponse:
    sent = [(name, value) for name, values in request.POST.lists() for value in values]
    fields = [(name, value) for name, value in sent if name != TOKEN_FIELD]
    context = {
        "title": title,
        "refusal": refusal,
        "address": escape_leading_slashes(request.get_full_path()),
        "is_form": _is_our_form(request),
        "kept": [(name, value) for name, value in fields if not _is_secret(name)],
        "secrets": [name for name, value in fields if _is_secret(name) and value],
        "files": list(request.FILES.items()),
        "by_discord": isinstance(refusal, Unconfirmed),
    }
    response = render(request, "account/held.html", context, status=refusal.status)
    return with_headers(response, refusal)


def csrf_failure(request: Any, reason: str = "") -> HttpResponse:
    """Signing in replaces the token, and so outdates the forms in all other tabs."""
    if not _is_our_form(request):
        return respond(request, Forbidden("The form has expired. Reload the page and try again."))
    if request.path == reverse("account_login") and request.user.is_authenticated:
        wanted = request.POST.get("next", "")
        return redirect(wanted if url_has_allowed_host_and_scheme(wanted, None) else "home")
    detail = "That page was opened before your last sign-in, or its cookie is gone."
    return _hold(request, "Not sent yet", Forbidden(detail, "form_outdated"))


class HoldingMiddleware:
    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if request.method != "POST" or not response.has_header("Location"):
            return response
        back_here = urlencode({"next": request.get_full_path()}, safe="/")
        if response["Location"] == f"{reverse('account_login')}?{back_here}" and _is_our_form(
            request
        ):
            refusal = Forbidden("Your session ended while that page was open.", "signed_out")
            return _hold(request, "You are signed out", refusal)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Unconfirmed) and not request.path.startswith("/api/"):
            return _hold(request, "Discord has not confirmed your rights", error)
        return None
