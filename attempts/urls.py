from django.urls import include, path

from attempts.alerts import api as alerts
from attempts.evaluations import api as evaluations
from attempts.evaluations import scans_api as scans
from attempts.hosting import api as hosting
from attempts.intake import api as ledger
from attempts.intake.credential_check import CredentialTestView
from attempts.limits import api as limits
from attempts.pages.credentials import credentials
from attempts.pages.hosting import edit_interval, hosting_settings
from attempts.pages.limit_form import edit_limits
from attempts.pages.limits import limit_list
from attempts.pages.scans import scan_list

api = [
    path("attempts/reserve", ledger.ReserveView.as_view()),
    path("attempts/dispatch", ledger.DispatchView.as_view()),
    path("attempts/finalize", ledger.FinalizeView.as_view()),
    path("attempts/record", ledger.RecordView.as_view()),
    path("attempts/<uuid:id>/release", ledger.ReleaseView.as_view()),
    path("holds/release", ledger.ReleaseEndedView.as_view()),
    path("credentials/<str:provider>/test", CredentialTestView.as_view()),
    path("evaluations", evaluations.EvaluationsView.as_view()),
    path("evaluations/<uuid:id>", evaluations.EvaluationView.as_view()),
    path("requests", hosting.RequestsView.as_view()),
    path("cost/settings", hosting.CostSettingsView.as_view()),
    path("cost/endpoint", hosting.EndpointView.as_view()),
    path("cost/close", hosting.CloseView.as_view()),
    path("cost/intervals", hosting.IntervalsView.as_view()),
    path("cost/intervals/<int:id>", hosting.IntervalView.as_view()),
    path("cost/intervals/<int:id>/void", hosting.VoidIntervalView.as_view()),
    path("limits", limits.LimitsView.as_view()),
    path("limits/status", limits.StatusView.as_view()),
    path("alerts/test", alerts.TestView.as_view()),
    path("keys/limits", limits.KeyDefaultsView.as_view()),
    path("keys/<str:name>/limits", limits.KeyLimitsView.as_view()),
    path("scans", scans.ScansView.as_view()),
    path("scans/<uuid:id>", scans.ScanView.as_view()),
    path("scans/<uuid:id>/progress", scans.ScanProgressView.as_view()),
]

pages = [
    path("limits", limit_list, name="limits"),
    path("limits/<scope_name>", edit_limits, name="edit-limits"),
    path("self-hosting/settings", hosting_settings, name="hosting-settings"),
    path("self-hosting/intervals/<int:id>", edit_interval, name="edit-interval"),
    path("credentials", credentials, name="credentials"),
    path("scans", scan_list, name="scans"),
]

urlpatterns = [
    path("api/g/<str:guild>/", include(api)),
    path("g/<str:guild>/", include(pages)),
]
