from django.urls import include, path

from reports.hosting import api as hosting_api
from reports.metrics import metrics
from reports.pages import (
    attempt,
    attempts,
    connect,
    hosting,
    onboarding,
    overview,
    receipts,
    reconciliation,
    setup,
)
from reports.pages import usage as usage_pages
from reports.receipts import api as receipts_api
from reports.reconciliation.api import ReconcileView
from reports.usage import analysis_api
from reports.usage import api as usage

api = [
    path("analytics/summary", usage.SummaryView.as_view()),
    path("analytics/daily", usage.DailyView.as_view()),
    path("analytics/breakdown", usage.BreakdownView.as_view()),
    path("analytics/series", analysis_api.SeriesView.as_view()),
    path("analytics/units", analysis_api.UnitsView.as_view()),
    path("analytics/changes", analysis_api.ChangesView.as_view()),
    path("analytics/attempts", usage.AttemptsView.as_view()),
    path("analytics/export", usage.ExportView.as_view()),
    path("reconcile", ReconcileView.as_view()),
    path("cost", hosting_api.CostView.as_view()),
    path("stats", hosting_api.StatsView.as_view()),
    path("receipts", receipts_api.ReceiptsView.as_view()),
    path("receipts/<str:day>", receipts_api.ReceiptView.as_view()),
    path("receipts/<str:day>/leaves", receipts_api.LeavesView.as_view()),
    path("receipts/<str:day>/proof/<uuid:id>", receipts_api.ProofView.as_view()),
]

pages = [
    path("", usage_pages.usage, name="usage"),
    path("setup", setup.setup, name="setup"),
    path("connect", connect.connect, name="connect"),
    path("connect/first-call", onboarding.first_call, name="first-call"),
    path("attempts", attempts.attempts, name="attempts"),
    path("attempts.csv", attempts.download, name="download"),
    path("attempts/<uuid:id>", attempt.attempt_detail, name="attempt"),
    path("self-hosting", hosting.hosting, name="hosting"),
    path("receipts", receipts.receipts, name="receipts"),
    path("reconcile", reconciliation.reconciliation, name="reconcile"),
]

urlpatterns = [
    path("api/g/<str:guild>/", include(api)),
    path("g/<str:guild>/", include(pages)),
    path("connect", connect.connect_new_guild, name="connect-new-guild"),
    path("overview", overview.overview, name="overview"),
    path("api/receipts/public-key", receipts_api.public_key),
    path("metrics", metrics),
]
