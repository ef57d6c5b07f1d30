from django.urls import include, path

from reports.metrics import metrics
from reports.pages import credentials, limits, overview, rate_import, rates, scans
from reports.pages import usage as usage_pages
from reports.usage import api as usage

api = [
    path("analytics/summary", usage.SummaryView.as_view()),
    path("analytics/daily", usage.DailyView.as_view()),
    path("analytics/breakdown", usage.BreakdownView.as_view()),
    path("analytics/attempts", usage.AttemptsView.as_view()),
    path("analytics/export", usage.ExportView.as_view()),
]

pages = [
    path("", usage_pages.usage, name="usage"),
    path("attempts", usage_pages.attempts, name="attempts"),
    path("attempts.csv", usage_pages.download, name="download"),
    path("attempts/<uuid:id>", usage_pages.attempt, name="attempt"),
    path("rates", rates.rate_list, name="rates"),
    path("rates/edit", rates.edit_rate, name="edit-rate"),
    path("rates/import", rate_import.import_rates, name="import-rates"),
    path("limits", limits.limits, name="limits"),
    path("limits/<scope>", limits.edit_limits, name="edit-limits"),
    path("credentials", credentials.credentials, name="credentials"),
    path("scans", scans.scan_list, name="scans"),
]

urlpatterns = [
    path("api/g/<str:guild>/", include(api)),
    path("g/<str:guild>/", include(pages)),
    path("overview", overview.overview, name="overview"),
    path("metrics", metrics),
]
