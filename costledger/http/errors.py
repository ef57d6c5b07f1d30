"""Errors as JSON under /api/, and as a page everywhere else."""

from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.http import escape_leading_slashes
from rest_framework import exceptions

from costledger.errors import (
    Forbidden,
    Invalid,
    NotFound,
    Refusal,
    TooLarge,
    Unauthenticated,
)
from costledger.runtime.outages import outage_errors


def as_refusal(error: Exception) -> Refusal | None:
    """The refusal to answer with for an expected error, or None if the error is a bug."""
    match error:
        case Refusal():
            return error
        case RequestDataTooBig():
            return TooLarge("The request body", settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
        case OperationalError() | InterfaceError():
            return Refusal("usage_accounting_unavailable", "The database did not answer.", 503)
        case _ if isinstance(error, outage_errors()):
            return Refusal("queue_unavailable", "Redis did not answer.", 503)
        case exceptions.NotAuthenticated():
            return Unauthenticated()
        case exceptions.APIException():
            return Refusal(error.default_code, str(error.detail), error.status_code)
    return None


def _address(request: HttpRequest) -> str:
    return escape_leading_slashes(request.get_full_path())


def respond(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    response: HttpResponse
    if request.path.startswith("/api/"):
        body = {"error": refusal.code, "detail": refusal.detail}
        response = JsonResponse(body, status=refusal.status)
    else:
        # Rendered without the request: its context processors need the database, which may be down.
        form_page = refusal.status in (400, 409) and request.method == "POST" and _address(request)
        page = render_to_string("error.html", {"refusal": refusal, "form_page": form_page})
        response = HttpResponse(page, status=refusal.status)
    return with_headers(response, refusal)


def with_headers(response: HttpResponse, refusal: Refusal) -> HttpResponse:
    if (seconds := getattr(refusal, "retry_after_seconds", None)) is not None:
        response["Retry-After"] = seconds
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def api_exception_handler(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    refusal = as_refusal(error)
    return respond(context["request"], refusal) if refusal else None


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "The request is malformed, or its host is not in ALLOWED_HOSTS."
    return respond(request, as_refusal(exception) or Invalid(detail))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return respond(request, Forbidden("You may not do this."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return respond(request, NotFound("There is nothing at this address."))


def server_error(request: HttpRequest) -> HttpResponse:
    return respond(request, Refusal("server_error", "Something went wrong on our side.", 500))
