from django.contrib import admin
from django.urls import include, path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from costledger.http import errors

urlpatterns = [
    path("api/schema", SpectacularJSONAPIView.as_view(), name="schema"),
    path(
        "api/docs",
        SpectacularSwaggerSplitView.as_view(template_name="api_docs.html"),
        name="api-docs",
    ),
    path("admin/", admin.site.urls),
    path("", include("guilds.urls")),
    path("", include("pricing.urls")),
    path("", include("attempts.urls")),
    path("", include("reports.urls")),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
