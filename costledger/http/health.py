from django.conf import settings
from django.core.cache import cache
from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from costledger.models import Deployment
from costledger.runtime.outages import outage_errors


@require_safe
def alive(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@require_safe
def ready(request: HttpRequest) -> JsonResponse:
    """Only the database decides: without Redis, the gateway and the reports still work."""
    parts = {"database": "ok"}
    try:
        Deployment.objects.get()
    except DatabaseError:
        parts["database"] = "down"
    if settings.REDIS_URL:
        try:
            cache.get("ready")
            parts["redis"] = "ok"
        except outage_errors():
            parts["redis"] = "down"
    is_ready = parts["database"] == "ok"
    return JsonResponse(
        {"status": "ok" if is_ready else "down", **parts}, status=200 if is_ready else 503
    )
