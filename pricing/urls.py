from django.urls import include, path

from pricing.pages import rate_import, rates
from pricing.rates.api import DiscountView, ListPricesView, PricingView

pages = [
    path("rates", rates.rate_list, name="rates"),
    path("rates/edit", rates.edit_rate, name="edit-rate"),
    path("rates/import", rate_import.import_rates, name="import-rates"),
]

urlpatterns = [
    path("api/g/<str:guild>/analytics/pricing", PricingView.as_view()),
    path("api/g/<str:guild>/list-prices", ListPricesView.as_view()),
    path("api/g/<str:guild>/discounts/<str:provider>", DiscountView.as_view()),
    path("g/<str:guild>/", include(pages)),
]
