from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from costledger.errors import Forbidden
from costledger.http.errors import as_refusal, respond

Handler = Callable[[HttpRequest], HttpResponse]


def no_store(get_response: Handler) -> Handler:
    """Keeps pages and API replies out of caches. Static files set a header of their own."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def check_origin(origin: str | None, host: str) -> None:
    """Refuse a request from another site's page, even if it carries a valid key or cookie."""
    if origin is not None and origin not in (f"http://{host}", settings.PUBLIC_URL or None):
        raise Forbidden("Requests from this origin are not allowed.", "origin_not_allowed")


class RefusalMiddleware:
    """Checks the origin of each request, and turns a view's refusal into its response."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        origin = request.headers.get("Origin")
        writes = request.method not in ("GET", "HEAD", "OPTIONS")
        by_key = request.path.startswith("/api/") and "Authorization" in request.headers
        try:
            check_origin(origin, request.get_host())
            if writes and origin is None and not by_key and request.user.is_authenticated:
                raise Forbidden("A signed-in write needs an Origin header.", "origin_not_allowed")
        except Forbidden as refusal:
            return respond(request, refusal)
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        refusal = as_refusal(error)
        return respond(request, refusal) if refusal else None
