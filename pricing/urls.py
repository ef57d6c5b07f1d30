from django.urls import include, path

from pricing.pages import rate_edit, rate_import, rate_withdrawal, rates
from pricing.rates import history_api
from pricing.rates.api import DiscountView, ListPricesView, PricingView

pages = [
    path("rates", rates.rate_list, name="rates"),
    path("rates/edit", rate_edit.edit_rate, name="edit-rate"),
    path("rates/withdraw", rate_withdrawal.withdraw_rate, name="withdraw-rate"),
    path("rates/import", rate_import.import_rates, name="import-rates"),
]

history = [
    path("history", history_api.HistoryView.as_view()),
    path("withdraw", history_api.WithdrawView.as_view()),
    path("move", history_api.MoveView.as_view()),
    path("retire", history_api.RetireView.as_view()),
]

urlpatterns = [
    path("api/g/<str:guild>/analytics/pricing", PricingView.as_view()),
    path("api/g/<str:guild>/analytics/pricing/", include(history)),
    path("api/g/<str:guild>/list-prices", ListPricesView.as_view()),
    path("api/g/<str:guild>/discounts/<str:provider>", DiscountView.as_view()),
    path("g/<str:guild>/", include(pages)),
]
